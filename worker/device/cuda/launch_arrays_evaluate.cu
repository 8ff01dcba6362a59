// One kernel computes elements, and then stores or reduces them.
#include <cstring>

#include "worker/device/cuda/interpreter.cuh"
#include "worker/device/cuda/launch.cuh"
#include "worker/device/cuda/launch_arrays.h"
#include "worker/device/tallies.h"

namespace tilewise::gpu {
namespace {

constexpr int kMaxThreads = 256;
// What a block may have without asking.
constexpr int kSharedBytes = 48 << 10;

// Each thread walks down a column or along a row, and the elements of its batch are `stride` apart.
struct Walk {
  Shape threads;
  Index length;
  bool down;
  Index stride;
  // Of a thread's position, the bits that count whole tiles. The batches of a block fill one tile.
  // If there are none, a line's elements are dealt to all of its threads in turn.
  Index tile_mask = 0;
  // The threads that reduce one slice of a column are part of a warp, or a block.
  int lane_bits = 0;
};

// What becomes of the elements.
struct Sink {
  bool reduces;
  Walked to;
  Measure measure;
  ScalarType type;
  element::Results results;
};

// Any tally, in a form that stays in registers.
struct AnyTally {
  template <typename Tally>
  __device__ static AnyTally Of(const Tally& tally) {
    if constexpr (requires { tally.sums; }) {
      return {Bits(tally.sums.small), Bits(tally.sums.middle), Bits(tally.sums.large)};
    } else {
      const auto cell = ToCell<ulonglong2>(tally.value);
      return {cell.x, cell.y};
    }
  }

  template <typename Tally>
  __device__ Tally As() const {
    if constexpr (requires(Tally tally) { tally.sums; }) {
      return {{FromCell<double>(words[0]), FromCell<double>(words[1]), FromCell<double>(words[2])}};
    } else {
      return {FromCell<typename Tally::Value>(ulonglong2{words[0], words[1]})};
    }
  }

  uint64_t words[3];
};

// Calls visit(tally, E{}) with the tally that the sink needs.
template <typename Cell, typename Visitor>
__device__ __forceinline__ void WithTally(const Sink& sink, Visitor visit) {
  WithElement<Cell>(static_cast<int>(sink.type), [&](auto zero) {
    using E = decltype(zero);
    using Norm = std::conditional_t<sizeof(element::RealPart(zero)) == sizeof(double),
                                    element::CarefulNorm<E>, element::Tally<Measure::kNorm, E>>;
    if constexpr (!std::is_same_v<E, Bool>) {
      if (sink.measure == Measure::kSum) return visit(element::Tally<Measure::kSum, E>{}, zero);
    }
    if constexpr (!std::is_integral_v<E>) {
      if (sink.measure == Measure::kNorm) return visit(Norm{}, zero);
      visit(element::Tally<Measure::kLargest, E>{}, zero);
    }
  });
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
    tally.Merge(other.As<Tally>());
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

template <typename Cell>
__device__ __forceinline__ void Store(const Batch<Cell>& values, int count, char* at,
                                      const Walked& to) {
  WithWord<Cell>(to.size, [&](auto word) {
    using Word = decltype(word);
#pragma unroll
    for (int k = 0; k < kBatch<Cell>; ++k, at += to.jump) {
      if (k < count) *reinterpret_cast<Word*>(at) = FromCell<Word>(values[k]);
    }
  });
}

// Three blocks for each multiprocessor were fastest: with four, the batches spill.
template <typename Cell>
__global__ void __launch_bounds__(kMaxThreads, 3)
    EvaluateKernel(const __grid_constant__ Walk walk, const __grid_constant__ Sink sink,
                   const __grid_constant__ Code code) {
  extern __shared__ ulonglong2 shared[];
  constexpr int kCount = kBatch<Cell>;
  const Interpreter<Cell> interpreter(code, shared);
  const Index stride = walk.stride;
  ForEach(walk.threads.rows, walk.threads.cols, [&](Index i, Index j) {
    AnyTally state{};
    const Index thread = walk.down ? i : j;
    for (Index at = thread + (thread & walk.tile_mask) * (kCount - 1); at < walk.length;
         at += kCount * stride) {
      int count = kCount;
      if (walk.length - at <= (kCount - 1) * stride) {
        count = 1;
        for (Index next = at + stride; next < walk.length; next += stride) ++count;
      }
      const Index row = walk.down ? at : i;
      const Index col = walk.down ? j : at;
      Batch<Cell> values = {};
      interpreter.Run(row, col, count, values);
      if (!sink.reduces) return Store<Cell>(values, count, sink.to.At(row, col), sink.to);
      WithTally<Cell>(sink, [&](auto empty, auto zero) {
        auto tally = state.As<decltype(empty)>();
#pragma unroll
        for (int k = 0; k < kCount; ++k) {
          if (k < count) tally.Add(FromCell<decltype(zero)>(values[k]));
        }
        state = AnyTally::Of(tally);
      });
    }
    if (!sink.reduces) return;
    WithTally<Cell>(sink, [&](auto empty, auto) {
      auto tally = state.As<decltype(empty)>();
      if (walk.lane_bits > 0 && !MergeLanes(tally, 1 << walk.lane_bits, shared)) return;
      sink.results.Set(walk.down ? j : i, walk.down ? i >> walk.lane_bits : j, tally.Result());
    });
  });
}

// The size of the narrowest cell that holds each of the program's values.
int64_t CellBytes(const Program& program) {
  int64_t bytes = 4;
  for (const Instruction& instruction : program.code) {
    for (const ScalarType type : {instruction.type, instruction.result}) {
      bytes = std::max(bytes, IsComplex(type) ? 16 : SizeOf(type));
    }
  }
  return bytes;
}

// A program with many registers gets smaller blocks.
Index BlockSize(const Program& program) {
  static_assert(kSharedBytes / (kMaxRegisters * kBatchBytes) >= 32);
  const unsigned fitting = kSharedBytes / (std::max(1, program.registers) * kBatchBytes);
  return std::min<Index>(kMaxThreads, std::bit_floor(fitting));
}

Walked Along(const Walk& walk, const Strided& input) {
  const int size = static_cast<int>(SizeOf(input.type));
  const Index jump = walk.stride * (walk.down ? input.row_step : input.col_step);
  return {const_cast<char*>(reinterpret_cast<const char*>(input.data)),
          input.row_step * size,
          input.col_step * size,
          jump * size,
          size,
          input.conjugate};
}

// Short columns share a block, which has at least `across` columns.
dim3 BlockFor(const Program& program, Index rows, Index across = 1) {
  const Index threads = BlockSize(program);
  const Index down = std::bit_ceil<uint64_t>(std::min(rows, threads / across));
  return dim3(down, threads / down);
}

void Start(cudaStream_t stream, const Elements& elements, const Walk& walk, const Sink& sink,
           dim3 block) {
  const Program& program = *elements.program;
  Code code;
  code.length = 0;
  for (size_t k = 0; k < elements.input_count; ++k) code.inputs[k] = Along(walk, elements.slots[k]);
  for (size_t k = 0; k < program.constants.size(); ++k) {
    memcpy(&code.constants[k], program.constants[k].bytes.data(), sizeof code.constants[k]);
  }
  for (const Instruction& instruction : program.code) code.Append(instruction);
  const Index x = std::min(CeilDiv(walk.threads.rows, block.x), Index{kMaxBlocks});
  const dim3 grid(x, std::min(CeilDiv(walk.threads.cols, block.y), kMaxBlocks / x));
  const size_t shared = std::max<size_t>(program.registers * kBatchBytes * block.x * block.y,
                                         sizeof(AnyTally) * kMaxThreads / kWarp);
  const int64_t cell = CellBytes(program);
  const auto kernel = cell == 4   ? EvaluateKernel<uint32_t>
                      : cell == 8 ? EvaluateKernel<uint64_t>
                                  : EvaluateKernel<ulonglong2>;
  kernel<<<grid, block, shared, stream>>>(walk, sink, code);
}

}  // namespace

void Evaluate(cudaStream_t stream, const Elements& elements, View to) {
  const Program& program = *elements.program;
  // With a transposed input each warp takes a patch, and reads whole sectors in both directions.
  const Index across = std::ranges::any_of(elements.inputs(), &Strided::transposed)
                           ? std::bit_ceil<uint64_t>(std::min(to.cols, BlockSize(program) / 8))
                           : 1;
  const dim3 block = BlockFor(program, to.rows, across);
  const Index batch = kBatchBytes / CellBytes(program);
  const bool down = to.rows >= batch * block.x || to.cols == 1;
  const Index stride = down ? block.x : block.y;
  Walk walk{to.shape(), down ? to.rows : to.cols, down, stride, -stride};
  (down ? walk.threads.rows : walk.threads.cols) = CeilDiv(walk.length, batch * stride) * stride;
  Start(stream, elements, walk, {false, Along(walk, Strided::Of(to)), {}, to.type, {to, 1}}, block);
}

void Reduce(cudaStream_t stream, LineReduction how, const Elements& terms, View to) {
  Walk walk{to.shape(), terms.shape.cols, false, to.cols};
  if (how.lines == Lines::kColumns) {
    const Index share = terms.shape.rows / to.cols;
    const Index block = BlockSize(*terms.program);
    const uint64_t lanes =
        share >= 8 * block ? block : std::clamp<Index>(share / 8, 1, Index{kWarp});
    const int lane_bits = std::bit_width(lanes) - 1;
    walk = {{to.cols << lane_bits, to.rows},
            terms.shape.rows,
            true,
            to.cols << lane_bits,
            0,
            lane_bits};
  }
  Start(stream, terms, walk, {true, {}, how.measure, terms.program->type(), {to, how.divisor}},
        BlockFor(*terms.program, walk.threads.rows));
}

}  // namespace tilewise::gpu
