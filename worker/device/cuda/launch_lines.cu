// Sums, scalings, copies and reflections of a matrix's rows and columns.
#include "worker/device/cuda/arithmetic.cuh"
#include "worker/device/cuda/launch_factors.h"

namespace tilewise::gpu {
namespace {

// A block of kGang × kGang threads makes kGang sums. Its gangs always read along a column.
template <typename E>
__global__ void __launch_bounds__(kGang* kGang)
    MagnitudesKernel(bool transposed, Index sums, Index terms, Matrix<const E> a, const double* x,
                     double* y) {
  __shared__ double parts[kGang][kGang + 1];
  const int line = transposed ? threadIdx.y : threadIdx.x;
  const int lane = transposed ? threadIdx.x : threadIdx.y;
  const Index first = Index{blockIdx.x} * kGang;
  double sum = 0;
  if (first + line < sums) {
#pragma unroll 4
    for (Index k = lane; k < terms; k += kGang) {
      const E value = transposed ? a(k, first + line) : a(first + line, k);
      sum += (double{fabs(Re(value))} + fabs(Im(value))) * x[k];
    }
  }
  parts[line][lane] = sum;
  __syncthreads();
  sum = WarpSum<kGang>(parts[threadIdx.y][threadIdx.x]);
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

template <typename E>
__global__ void CopyRowsKernel(Shape shape, Matrix<const E> from, const int64_t* sources,
                               Matrix<E> to, const int64_t* targets) {
  ForEach(shape.rows, shape.cols, [&](Index i, Index j) {
    to(targets == nullptr ? i : targets[i], j) = from(sources == nullptr ? i : sources[i], j);
  });
}

constexpr int kTileGangs = 4;

// A block compares a tile of the lower triangle with its mirror image.
template <typename E>
__global__ void __launch_bounds__(kGang* kTileGangs)
    AsymmetryKernel(Index n, Matrix<const E> a, unsigned long long* bound) {
  if (blockIdx.x < blockIdx.y) return;
  __shared__ E image[kGang][kGang + 1];
  const Index top = Index{blockIdx.x} * kGang;
  const Index left = Index{blockIdx.y} * kGang;
  const auto within = [&](Index index) { return min(index, n - 1); };
  const Index i = within(top + threadIdx.x);
  E entries[kGang / kTileGangs];
#pragma unroll
  for (int e = 0; e < kGang / kTileGangs; ++e) {
    const int c = threadIdx.y + e * kTileGangs;
    image[c][threadIdx.x] = a(within(left + threadIdx.x), within(top + c));
    entries[e] = a(i, within(left + c));
  }
  __syncthreads();
  double largest = 0;
#pragma unroll
  for (int e = 0; e < kGang / kTileGangs; ++e) {
    const int c = threadIdx.y + e * kTileGangs;
    const E facing = Conj(image[threadIdx.x][c]);
    const E difference = entries[e] - facing;
    const double gap = double{fabs(Re(difference))} + fabs(Im(difference));
    if (gap == 0) continue;
    const Index j = within(left + c);
    const double ratio = gap * rsqrt(double{fabs(Re(a(i, i)))}) * rsqrt(double{fabs(Re(a(j, j)))});
    const bool faces_zero = LargestPart(entries[e]) == 0 || LargestPart(facing) == 0;
    largest = fmax(largest, faces_zero || isnan(ratio) ? double{INFINITY} : ratio);
  }
  // Magnitudes are ordered like their bits.
  const unsigned long long bits = __double_as_longlong(WarpMax<kGang>(largest));
  if (threadIdx.x == 0 && bits > 0 && bits > *bound) atomicMax(bound, bits);
}

template <typename E>
__global__ void MarkKernel(const int* info, Matrix<E> a) {
  const int k = *info - 1;
  if (k >= 0 && Re(a(k, k)) > 0) a(k, k) = Make<E>(NAN);
}

}  // namespace

void CopyRows(cudaStream_t stream, ConstView from, ConstView from_rows, View to,
              ConstView to_rows) {
  const Shape shape{from_rows.empty() ? from.rows : from_rows.rows, to.cols};
  const Launch launch = Cover(shape);
  const auto listed = [](ConstView rows) { return rows.empty() ? nullptr : rows.as<int64_t>(); };
  Dispatch(to.type, [&]<Scalar T>() {
    CopyRowsKernel<<<launch.grid, launch.block, 0, stream>>>(
        shape, Input<T>(from), listed(from_rows), Output<T>(to), listed(to_rows));
  });
}

void BoundAsymmetry(cudaStream_t stream, ConstView square, View bound) {
  const Index tiles = CeilDiv(square.rows, kGang);
  Dispatch(square.type, [&]<Scalar T>() {
    AsymmetryKernel<<<dim3(tiles, tiles), dim3(kGang, kTileGangs), 0, stream>>>(
        square.rows, Input<T>(square), reinterpret_cast<unsigned long long*>(bound.data));
  });
}

void MarkBadPivot(cudaStream_t stream, const int* info, View square) {
  Dispatch(square.type,
           [&]<Scalar T>() { MarkKernel<<<1, 1, 0, stream>>>(info, Output<T>(square)); });
}

void MultiplyMagnitudes(cudaStream_t stream, Op op, ConstView a, ConstView x, View y) {
  Dispatch(a.type, [&]<Scalar T>() {
    MagnitudesKernel<<<CeilDiv(y.rows, kGang), dim3(kGang, kGang), 0, stream>>>(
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
