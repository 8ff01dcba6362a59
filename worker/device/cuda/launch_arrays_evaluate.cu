// Chooses the version of the element-wise kernel, and how its threads walk the elements.
#include <cstring>

#include "worker/device/cuda/evaluate_kernel.cuh"
#include "worker/device/cuda/launch_arrays.h"

namespace tilewise::gpu {
namespace {

// What a block may have without asking.
constexpr int kSharedBytes = 48 << 10;

// The interpreter takes longer to start and end a row of so few terms than to read them.
constexpr Index kShortRow = 32;

template <typename Tally, typename E>
__global__ void ShortRowsKernel(Shape shape, Matrix<const E> terms, element::Results results) {
  ForEach(shape.rows, 1, [&](Index i, Index) {
    constexpr int kAtOnce = 4;
    Tally tally = Tally::Empty();
    for (Index first = 0; first < shape.cols; first += kAtOnce) {
      E loaded[kAtOnce];
#pragma unroll
      for (int k = 0; k < kAtOnce; ++k) loaded[k] = terms(i, min(first + k, shape.cols - 1));
#pragma unroll
      for (int k = 0; k < kAtOnce; ++k) {
        if (first + k < shape.cols) AddAt(tally, loaded[k], first + k);
      }
    }
    results.Set(i, 0, tally);
  });
}

// Returns false unless the lines are short rows of a stored matrix.
bool ReduceShortRows(cudaStream_t stream, const LineReduction& how, const Elements& terms,
                     View to) {
  const Strided& input = terms.slots[0];
  if (how.lines != Lines::kRows || to.cols > 1 || terms.shape.cols > kShortRow ||
      !terms.program->copies() || input.row_step != 1 || input.conjugate) {
    return false;
  }
  const Launch launch = Cover(to.shape());
  element::DispatchTally(how.measure, input.type, [&]<Measure kMeasure, typename E>() {
    ShortRowsKernel<element::TallyFor<kMeasure, E>, E><<<launch.grid, launch.block, 0, stream>>>(
        terms.shape, {reinterpret_cast<const E*>(input.data), input.col_step}, {to, how});
  });
  return true;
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
  const bool full = sink.measure >= Measure::kProduct ||
                    std::ranges::any_of(program.code, IsRare, &Instruction::function);
  const EvaluateKernelPointer kernel = full        ? FullEvaluateKernel(cell)
                                       : cell == 4 ? EvaluateKernel<uint32_t, false>
                                       : cell == 8 ? EvaluateKernel<uint64_t, false>
                                                   : EvaluateKernel<ulonglong2, false>;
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
  Start(stream, elements, walk, {false, Along(walk, Strided::Of(to)), {}, to.type, {to, {}}},
        block);
}

void Reduce(cudaStream_t stream, LineReduction how, const Elements& terms, View to) {
  if (ReduceShortRows(stream, how, terms, to)) return;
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
  Sink sink{true, {}, how.measure, terms.program->type(), {to, how}};
  element::DispatchTally(sink.measure, sink.type, [&]<Measure kMeasure, typename E>() {
    const auto empty = element::TallyFor<kMeasure, E>::Empty();
    memcpy(sink.empty.words, &empty, sizeof empty);
  });
  Start(stream, terms, walk, sink, BlockFor(*terms.program, walk.threads.rows));
}

}  // namespace tilewise::gpu
