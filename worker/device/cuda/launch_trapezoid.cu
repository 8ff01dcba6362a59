// The element-wise kernels of QR.
#include "worker/device/cuda/arithmetic.cuh"
#include "worker/device/cuda/launch_lapack.h"

namespace tilewise::gpu {
namespace {

__device__ Index Global(Numbering axis, Index local) {
  const Index index = axis.first + local;
  return axis.gap == 0 ? index : index + (axis.skip + local) / axis.block * axis.gap;
}

template <typename E>
__global__ void CopyTrapezoidKernel(Trapezoid part, Numbering rows, Numbering cols, Part<E> factor,
                                    Shape shape, Matrix<const E> from, Matrix<E> to) {
  ForEach(shape.rows, shape.cols, [&](Index i, Index j) {
    const Index depth = Global(rows, i) - Global(cols, j);
    if ((depth > 0) == (part == Trapezoid::kUnitLower)) {
      to(i, j) = factor * from(i, j);
    } else if (part != Trapezoid::kUpperOnly) {
      to(i, j) = Make<E>(depth == 0 ? 1 : 0);
    }
  });
}

// Each thread reads so many bands of rows at once, to keep the memory busy.
constexpr int kBands = 8;

// Magnitudes are ordered like their bits.
template <typename R>
__global__ void FindLargestKernel(Shape shape, Matrix<const R> from, unsigned long long* largest) {
  R mine = 0;
  const Index band = (shape.rows + kBands - 1) / kBands;
  ForEach(band, shape.cols, [&](Index i, Index j) {
    R values[kBands];
#pragma unroll
    for (int b = 0; b < kBands; ++b) values[b] = from(min(i + b * band, shape.rows - 1), j);
    for (const R value : values) mine = fmax(mine, isnan(value) ? R{INFINITY} : fabs(value));
  });
  const unsigned long long bits = __double_as_longlong(WarpMax(mine));
  const bool leader = (threadIdx.x + threadIdx.y * blockDim.x) % kWarp == 0;
  if (leader && bits > *largest) atomicMax(largest, bits);
}

template <typename E>
__global__ void PrepareBlockFactorKernel(Index n, Matrix<const E> tau, Matrix<E> gram,
                                         Matrix<E> block_factor) {
  ForEach(n, n, [&](Index i, Index j) {
    gram(i, j) = tau(i, 0) * gram(i, j);
    block_factor(i, j) = i == j ? tau(i, 0) : E{};
  });
}

}  // namespace

void CopyTrapezoid(cudaStream_t stream, Trapezoid part, Numbering rows, Numbering cols,
                   double factor, ConstView from, View to) {
  const Launch launch = Cover(to.shape());
  Dispatch(to.type, [&]<Scalar T>() {
    CopyTrapezoidKernel<<<launch.grid, launch.block, 0, stream>>>(
        part, rows, cols, static_cast<Real<T>>(factor), to.shape(), Input<T>(from), Output<T>(to));
  });
}

void FindLargest(cudaStream_t stream, ConstView from, View largest) {
  Dispatch(from.type, [&]<Scalar T>() {
    constexpr Index kParts = kIsComplex<T> ? 2 : 1;
    const Shape shape{kParts * from.rows, from.cols};
    const Launch launch = Cover({CeilDiv(shape.rows, kBands), CeilDiv(shape.cols, kBands)});
    FindLargestKernel<<<launch.grid, launch.block, 0, stream>>>(
        shape, Matrix<const Real<T>>{from.as<Real<T>>(), kParts * from.ld},
        reinterpret_cast<unsigned long long*>(largest.data));
  });
}

void PrepareBlockFactor(cudaStream_t stream, ConstView tau, View gram, View block_factor) {
  const Launch launch = Cover(gram.shape());
  Dispatch(gram.type, [&]<Scalar T>() {
    PrepareBlockFactorKernel<<<launch.grid, launch.block, 0, stream>>>(
        gram.rows, Input<T>(tau), Output<T>(gram), Output<T>(block_factor));
  });
}

}  // namespace tilewise::gpu
