// Sums, scalings and reflections of a matrix's rows and columns.
#include "worker/device/cuda/arithmetic.cuh"
#include "worker/device/cuda/launch_factors.h"

namespace tilewise::gpu {
namespace {

// A block of kWarp × kWarp threads makes kWarp sums. Its warps always read along a column.
template <typename E>
__global__ void __launch_bounds__(kWarp* kWarp)
    MagnitudesKernel(bool transposed, Index sums, Index terms, Matrix<const E> a, const double* x,
                     double* y) {
  __shared__ double parts[kWarp][kWarp + 1];
  const int line = transposed ? threadIdx.y : threadIdx.x;
  const int lane = transposed ? threadIdx.x : threadIdx.y;
  const Index first = Index{blockIdx.x} * kWarp;
  double sum = 0;
  if (first + line < sums) {
#pragma unroll 4
    for (Index k = lane; k < terms; k += kWarp) {
      const E value = transposed ? a(k, first + line) : a(first + line, k);
      sum += (double{fabs(Re(value))} + fabs(Im(value))) * x[k];
    }
  }
  parts[line][lane] = sum;
  __syncthreads();
  sum = WarpSum(parts[threadIdx.y][threadIdx.x]);
  if (threadIdx.x == 0 && first + threadIdx.y < sums) y[first + threadIdx.y] = sum;
}

template <typename E>
__global__ void ScaleKernel(Shape shape, const double* rows, const double* cols, Matrix<E> a) {
  ForEach(shape.rows, shape.cols, [&](Index i, Index j) {
    const double factor = cols == nullptr ? 1 : cols[j];
    const E value = a(i, j);
    a(i, j) = Make<E>(Re(value) * rows[i] * factor, Im(value) * rows[i] * factor);
  });
}

template <typename E>
__global__ void MirrorKernel(bool conjugate, Index n, Matrix<E> a) {
  ForEach(n, n, [&](Index i, Index j) {
    if (i < j) a(i, j) = conjugate ? Conj(a(j, i)) : a(j, i);
    if (i == j && conjugate) a(i, j) = Make<E>(Re(a(i, j)));
  });
}

}  // namespace

void MultiplyMagnitudes(cudaStream_t stream, Op op, ConstView a, ConstView x, View y) {
  Dispatch(a.type, [&]<Scalar T>() {
    MagnitudesKernel<<<CeilDiv(y.rows, kWarp), dim3(kWarp, kWarp), 0, stream>>>(
        op != Op::kNone, y.rows, x.rows, Input<T>(a), x.as<double>(), y.as<double>());
  });
}

void ScaleLines(cudaStream_t stream, ConstView rows, ConstView cols, View a) {
  const Launch launch = Cover(a.shape());
  Dispatch(a.type, [&]<Scalar T>() {
    ScaleKernel<<<launch.grid, launch.block, 0, stream>>>(
        a.shape(), rows.as<double>(), cols.empty() ? nullptr : cols.as<double>(), Output<T>(a));
  });
}

void Mirror(cudaStream_t stream, Op op, View square) {
  const Launch launch = Cover(square.shape());
  Dispatch(square.type, [&]<Scalar T>() {
    MirrorKernel<<<launch.grid, launch.block, 0, stream>>>(op == Op::kAdjoint, square.rows,
                                                           Output<T>(square));
  });
}

}  // namespace tilewise::gpu
