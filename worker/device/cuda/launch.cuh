// What all kernels share: scalars and matrices on the device, and the shape of a launch.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "core/view.h"

#ifdef __HIP__
#include "worker/device/hip/amd.cuh"
#else
#include "worker/device/cuda/nvidia.cuh"
#endif

namespace tilewise::gpu {

// A kernel whose tiles fit 32 lanes works in gangs, each a warp or half of a wavefront. Two gangs
// may run in step, so one must never spin until the other has acted.
inline constexpr int kGang = 32;

// Names all threads of a warp.
using LaneMask = std::conditional_t<(kWarp > 32), uint64_t, uint32_t>;
inline constexpr LaneMask kAllLanes = ~LaneMask{0};

template <typename R>
struct alignas(2 * sizeof(R)) Complex {
  R re;
  R im;
};

// The device's type for T.
template <Scalar T>
using Native = std::conditional_t<kIsComplex<T>, Complex<Real<T>>, T>;

template <Scalar T>
Native<T> ToNative(Coefficient value) {
  if constexpr (kIsComplex<T>) {
    return {static_cast<Real<T>>(value.real()), static_cast<Real<T>>(value.imag())};
  } else {
    return static_cast<T>(value.real());
  }
}

template <typename R>
__device__ Complex<R> operator+(Complex<R> x, Complex<R> y) {
  return {x.re + y.re, x.im + y.im};
}

// A factor of 1 keeps every bit, and a real one scales each part by itself: (∞ + i)·(1 + 0i) would
// be ∞ + NaN·i.
template <typename R>
__device__ R Times(R factor, R x) {
  return factor == 1 ? x : factor * x;
}
template <typename R>
__device__ Complex<R> Times(Complex<R> factor, Complex<R> x) {
  if (factor.im == 0) return {Times(factor.re, x.re), Times(factor.re, x.im)};
  return {factor.re * x.re - factor.im * x.im, factor.re * x.im + factor.im * x.re};
}

template <typename R>
__device__ Complex<R> Widen(R x) {
  return {x, 0};
}
template <typename R>
__device__ Complex<R> Widen(Complex<R> x) {
  return x;
}

template <typename R>
__device__ R Conj(R x) {
  return x;
}
template <typename R>
__device__ Complex<R> Conj(Complex<R> x) {
  return {x.re, -x.im};
}

template <typename E>
struct Matrix {
  E* data;
  Index ld;

  __device__ E& operator()(Index row, Index col) const { return data[row + col * ld]; }
};

template <Scalar T>
Matrix<const Native<T>> Input(ConstView view) {
  return {reinterpret_cast<const Native<T>*>(view.data), view.ld};
}

template <Scalar T>
Matrix<Native<T>> Output(View view) {
  return {reinterpret_cast<Native<T>*>(view.data), view.ld};
}

// Enough blocks to fill any card many times over, and within the limit of every grid dimension.
inline constexpr Index kMaxBlocks = 32768;

struct Launch {
  dim3 grid;
  dim3 block;
};

// For ForEach over `layers` matrices, one for each blockIdx.z, that are at most `shape` and not
// empty. Short columns share a block.
inline Launch Cover(Shape shape, Index layers = 1) {
  constexpr Index kThreads = 256;
  const Index down = std::bit_ceil(static_cast<unsigned>(std::min(shape.rows, Index{kThreads})));
  const Index across = kThreads / down;
  const Index blocks = std::max<Index>(1, kMaxBlocks / layers);
  const Index x = std::min(CeilDiv(shape.rows, down), blocks);
  const Index y = std::min(CeilDiv(shape.cols, across), blocks / x);
  return {dim3(x, y, layers), dim3(down, across)};
}

// Calls visit(row, col) once for each element, whatever the size of the grid.
template <typename Visitor>
__device__ void ForEach(Index rows, Index cols, Visitor visit) {
  const Index first_row = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  const Index first_col = Index{blockIdx.y} * blockDim.y + threadIdx.y;
  for (Index col = first_col; col < cols; col += Index{gridDim.y} * blockDim.y) {
    for (Index row = first_row; row < rows; row += Index{gridDim.x} * blockDim.x) visit(row, col);
  }
}

}  // namespace tilewise::gpu
