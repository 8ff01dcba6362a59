// One kernel computes elements, and then stores or reduces them.
#include "worker/device/cuda/interpreter.cuh"
#include "worker/device/cuda/launch.cuh"
#include "worker/device/cuda/launch_arrays.h"
#include "worker/device/tallies.h"

namespace tilewise::gpu {
namespace {

constexpr int kMaxThreads = 256;
// What a block may have without asking.
constexpr int kSharedBytes = 48 << 10;

// Thread (i, j) starts at element (i, j), and jumps by the threads' extent down its column or along
// its row. In a reduction each slice of a column has 2^lane_bits threads: part of a warp, or a
// block.
struct Walk {
  Shape threads;
  Index length;
  bool down;
  int lane_bits;
};

// What becomes of the elements. Those that are reduced have double precision, or are int64.
struct Sink {
  bool reduces;
  Walked to;
  Measure measure;
  ScalarType type;
  element::Results results;
};

using AnyTally = Cell<4>;

// Calls visit(tally, E{}) with the tally that the sink needs.
template <int kWords, typename Visitor>
__device__ __forceinline__ void WithTally(const Sink& sink, Visitor visit) {
  const auto floating = [&](auto zero) {
    using E = decltype(zero);
    if (sink.measure == Measure::kSum) return visit(element::Tally<Measure::kSum, E>{}, zero);
    if (sink.measure == Measure::kNorm) return visit(element::CarefulNorm<E>{}, zero);
    visit(element::Tally<Measure::kLargest, E>{}, zero);
  };
  if (sink.type == ScalarType::kFloat64) return floating(double{});
  if (sink.type == ScalarType::kInt64) {
    return visit(element::Tally<Measure::kSum, int64_t>{}, int64_t{});
  }
  if constexpr (kWords == 2) floating(element::Wide{});
}

// Returns whether this thread is the first of its slice, and so holds the slice's tally.
template <typename Tally>
__device__ bool MergeLanes(Tally& tally, int lanes, void* shared) {
  const int thread = threadIdx.x + threadIdx.y * blockDim.x;
  const int in_warp = min(lanes, kWarp);
  const LaneMask group = kAllLanes >> (kWarp - in_warp) << (thread % kWarp & -in_warp);
  for (int distance = in_warp / 2; distance > 0; distance /= 2) {
    AnyTally other = AnyTally::Of(tally);
#pragma unroll
    for (size_t k = 0; k < sizeof(Tally) / 8; ++k) {
      other.words[k] = __shfl_xor_sync(group, other.words[k], distance);
    }
    tally.Merge(other.Get<Tally>());
  }
  if (lanes > kWarp) {
    auto* const warps = static_cast<Tally*>(shared);
    __syncthreads();  // The program's registers lie there.
    if (thread % kWarp == 0) warps[thread / kWarp] = tally;
    __syncthreads();
    for (int warp = 1; thread == 0 && warp < lanes / kWarp; ++warp) tally.Merge(warps[warp]);
    __syncthreads();
  }
  return (thread & (lanes - 1)) == 0;
}

template <int kWords>
__global__ void __launch_bounds__(kMaxThreads, 3)
    EvaluateKernel(const __grid_constant__ Walk walk, const __grid_constant__ Sink sink,
                   const __grid_constant__ Code code) {
  extern __shared__ ulonglong2 shared[];
  constexpr int kCount = kBatch<kWords>;
  const Interpreter<kWords> interpreter(code, shared);
  const Index stride = walk.down ? walk.threads.rows : walk.threads.cols;
  ForEach(walk.threads.rows, walk.threads.cols, [&](Index i, Index j) {
    AnyTally state{};
    for (Index at = walk.down ? i : j; at < walk.length; at += kCount * stride) {
      int count = kCount;
      while (at + (count - 1) * stride >= walk.length) --count;
      const Index row = walk.down ? at : i;
      const Index col = walk.down ? j : at;
      Batch<kWords> values = {};
      interpreter.Run(row, col, count, values);
      if (sink.reduces) {
        WithTally<kWords>(sink, [&](auto empty, auto zero) {
          auto tally = state.Get<decltype(empty)>();
#pragma unroll
          for (int k = 0; k < kCount; ++k) {
            if (k < count) tally.Add(values[k].template Get<decltype(zero)>());
          }
          state = AnyTally::Of(tally);
        });
        continue;
      }
      char* to = sink.to.At(row, col);
      WithWord<kWords>(sink.to.size, [&](auto word) {
        using Word = decltype(word);
#pragma unroll
        for (int k = 0; k < kCount; ++k, to += sink.to.jump) {
          if (k < count) *reinterpret_cast<Word*>(to) = values[k].template Get<Word>();
        }
      });
    }
    if (!sink.reduces) return;
    WithTally<kWords>(sink, [&](auto empty, auto) {
      auto tally = state.Get<decltype(empty)>();
      if (!MergeLanes(tally, 1 << walk.lane_bits, shared)) return;
      sink.results.Set(walk.down ? j : i, walk.down ? i >> walk.lane_bits : j, tally.Result());
    });
  });
}

bool HasComplex(const Program& program) {
  return std::ranges::any_of(program.code, [](const Instruction& instruction) {
    return IsComplex(instruction.type) || IsComplex(instruction.result);
  });
}

// A program with many registers gets smaller blocks.
Index BlockSize(const Program& program) {
  static_assert(kSharedBytes / (kMaxRegisters * kBatchBytes) >= 32);
  const unsigned fitting = kSharedBytes / (std::max(1, program.registers) * kBatchBytes);
  return std::min<Index>(kMaxThreads, std::bit_floor(fitting));
}

Walked Along(const Walk& walk, const Strided& input) {
  const int size = static_cast<int>(SizeOf(input.type));
  const Index jump =
      walk.down ? walk.threads.rows * input.row_step : walk.threads.cols * input.col_step;
  return {const_cast<char*>(reinterpret_cast<const char*>(input.data)),
          input.row_step * size,
          input.col_step * size,
          jump * size,
          size,
          input.conjugate};
}

// A block has at least `across` columns.
void Start(cudaStream_t stream, const Elements& elements, const Walk& walk, const Sink& sink,
           Index across) {
  const Program& program = *elements.program;
  Code code;
  code.length = 0;
  for (size_t k = 0; k < elements.input_count; ++k) code.inputs[k] = Along(walk, elements.slots[k]);
  for (size_t k = 0; k < program.constants.size(); ++k) {
    memcpy(&code.constants[k], program.constants[k].bytes.data(), sizeof code.constants[k]);
  }
  for (const Instruction& instruction : program.code) code.Append(instruction);
  if (sink.type != program.type()) {
    code.Append(
        {.type = program.type(), .result = sink.type, .arguments = {{Source::Kind::kLatest}}});
  }
  const Index threads = BlockSize(program);
  const Index down = std::bit_ceil<uint64_t>(std::min(walk.threads.rows, threads / across));
  const dim3 block(down, threads / down);
  const Index x = std::min(CeilDiv(walk.threads.rows, down), Index{kMaxBlocks});
  const dim3 grid(x, std::min(CeilDiv(walk.threads.cols, block.y), kMaxBlocks / x));
  const size_t shared = std::max<size_t>(program.registers * kBatchBytes * threads,
                                         sizeof(AnyTally) * kMaxThreads / kWarp);
  const auto kernel = HasComplex(program) ? EvaluateKernel<2> : EvaluateKernel<1>;
  kernel<<<grid, block, shared, stream>>>(walk, sink, code);
}

}  // namespace

void Evaluate(cudaStream_t stream, const Elements& elements, View to) {
  constexpr Index kManyColumns = 64;
  const Index batch = HasComplex(*elements.program) ? kBatch<2> : kBatch<1>;
  const Walk walk = to.cols < kManyColumns && to.rows > to.cols
                        ? Walk{{CeilDiv(to.rows, batch * kWarp) * kWarp, to.cols}, to.rows, true}
                        : Walk{{to.rows, CeilDiv(to.cols, batch)}, to.cols, false};
  // Each warp then takes a patch, and so reads whole sectors along both rows and columns.
  const Index across =
      std::ranges::any_of(elements.inputs(), &Strided::transposed)
          ? std::bit_ceil<uint64_t>(std::min(walk.threads.cols, BlockSize(*elements.program) / 8))
          : 1;
  Start(stream, elements, walk, {false, Along(walk, Strided::Of(to)), {}, to.type, {to, 1}},
        across);
}

void Reduce(cudaStream_t stream, LineReduction how, const Elements& terms, View to) {
  Walk walk{to.shape(), terms.shape.cols, false};
  if (how.lines == Lines::kColumns) {
    const Index share = terms.shape.rows / to.cols;
    const Index block = BlockSize(*terms.program);
    const uint64_t lanes =
        share >= 8 * block ? block : std::clamp<Index>(share / 8, 1, Index{kWarp});
    const int lane_bits = std::bit_width(lanes) - 1;
    walk = {{to.cols << lane_bits, to.rows}, terms.shape.rows, true, lane_bits};
  }
  const ScalarType type = terms.program->type();
  const ScalarType doubled = IsFloating(type) ? Promote(type, ScalarType::kFloat64) : type;
  Start(stream, terms, walk, {true, {}, how.measure, doubled, {to, how.divisor}}, 1);
}

}  // namespace tilewise::gpu
