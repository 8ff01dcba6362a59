#include "worker/device/cuda/launch.cuh"
#include "worker/device/cuda/launch_arrays.h"
#include "worker/device/element_math.h"

namespace tilewise::gpu {
namespace {

// The elements that a thread loads before it computes: enough to keep the memory busy.
template <Formula::Kind kKind, typename E>
constexpr int kBatchOf = kKind >= Formula::Kind::kSqrt && !element::kIsReal<E> ? 1
                         : sizeof(E) == 4                                      ? 8
                                                                               : 4;

// A thread's elements lie `jump` apart, so that neighbouring threads take neighbouring elements.
struct Walk {
  Shape shape;
  Shape jump;
  Shape tile;  // of a block
};

template <typename E, int kBatch>
__device__ void Load(const Strided& input, Index row, Index col, Shape jump, int count,
                     E (&values)[kBatch]) {
  const E* const first =
      reinterpret_cast<const E*>(input.data) + row * input.row_step + col * input.col_step;
  const Index step = jump.rows * input.row_step + jump.cols * input.col_step;
#pragma unroll
  for (int k = 0; k < kBatch; ++k) {
    if (k < count) values[k] = first[k * step];
  }
}

template <Formula::Kind kKind, typename E, typename Result>
__global__ void EvaluateKernel(Walk walk, element::Evaluator<kKind, E> evaluate, Strided a,
                               Strided b, Matrix<Result> to) {
  constexpr int kBatch = kBatchOf<kKind, E>;
  const auto [shape, jump, tile] = walk;
  for (Index col = blockIdx.y * tile.cols + threadIdx.y; col < shape.cols;
       col += gridDim.y * tile.cols) {
    for (Index row = blockIdx.x * tile.rows + threadIdx.x; row < shape.rows;
         row += gridDim.x * tile.rows) {
      int count = kBatch;
      while (row + (count - 1) * jump.rows >= shape.rows ||
             col + (count - 1) * jump.cols >= shape.cols) {
        --count;
      }
      E x[kBatch] = {};
      E y[kBatch] = {};
      if constexpr (element::kInputs<kKind> > 0) Load(a, row, col, jump, count, x);
      if constexpr (element::kInputs<kKind> > 1) Load(b, row, col, jump, count, y);
      Result* const first = &to(row, col);
      const Index step = jump.rows + jump.cols * to.ld;
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        if (k >= count) break;
        first[k * step] = evaluate(a.conjugate ? element::Conj(x[k]) : x[k],
                                   b.conjugate ? element::Conj(y[k]) : y[k]);
      }
    }
  }
}

template <Formula::Kind kKind, Scalar T>
void LaunchEvaluate(cudaStream_t stream, const Formula& formula, const Strided& a, const Strided& b,
                    View to) {
  using E = element::Of<T>;
  constexpr Index kBatch = kBatchOf<kKind, E>;
  constexpr Index kMaxGrid = 65535;
  const element::Evaluator<kKind, E> evaluate{element::Rounded<T>(formula.alpha),
                                              element::Rounded<T>(formula.beta)};
  using Result = decltype(evaluate(E{}, E{}));
  dim3 block = Cover(to.shape()).block;
  if ((a.transposed() || b.transposed()) && block.x > 8) {
    // Each warp takes a patch, and so reads whole sectors along both rows and columns.
    const unsigned across = std::bit_ceil(static_cast<unsigned>(std::min<Index>(to.cols, 32)));
    block = dim3(256 / across, across);
  }
  const bool down = to.rows >= kBatch * block.x || to.cols == 1;
  const Walk walk = down ? Walk{to.shape(), {block.x, 0}, {kBatch * block.x, block.y}}
                         : Walk{to.shape(), {0, block.y}, {block.x, kBatch * block.y}};
  const dim3 grid(std::min(CeilDiv(to.rows, walk.tile.rows), kMaxGrid * kMaxBlocks),
                  std::min(CeilDiv(to.cols, walk.tile.cols), Index{kMaxGrid}));
  EvaluateKernel<<<grid, block, 0, stream>>>(
      walk, evaluate, a, b, Matrix<Result>{reinterpret_cast<Result*>(to.data), to.ld});
}

template <Scalar T>
void EvaluateAs(cudaStream_t stream, const Formula& formula, const Strided& a, const Strided& b,
                View to) {
  element::DispatchKind(formula.kind, [&]<Formula::Kind kKind>() {
    LaunchEvaluate<kKind, T>(stream, formula, a, b, to);
  });
}

}  // namespace

void Evaluate(cudaStream_t stream, const Formula& formula, const Strided& a, const Strided& b,
              View to) {
  Dispatch(a.type, [&]<Scalar T>() { EvaluateAs<T>(stream, formula, a, b, to); });
}

}  // namespace tilewise::gpu
