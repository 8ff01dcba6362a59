// Real and complex arithmetic under one set of names, for kernels that factor matrices.
#pragma once

#include "worker/device/cuda/launch.cuh"

namespace tilewise::gpu {

template <typename E>
struct PartsOf {
  using Type = E;
};
template <typename R>
struct PartsOf<Complex<R>> {
  using Type = R;
};
// The type of E's real part.
template <typename E>
using Part = typename PartsOf<E>::Type;

template <typename E>
__device__ E Make(Part<E> re, [[maybe_unused]] Part<E> im = 0) {
  if constexpr (std::is_same_v<E, Part<E>>) {
    return re;
  } else {
    return {re, im};
  }
}

template <typename E>
__device__ Part<E> Re(E x) {
  return Widen(x).re;
}
template <typename E>
__device__ Part<E> Im(E x) {
  return Widen(x).im;
}

template <typename R>
__device__ Complex<R> operator-(Complex<R> x, Complex<R> y) {
  return {x.re - y.re, x.im - y.im};
}
template <typename R>
__device__ Complex<R> operator*(Complex<R> x, Complex<R> y) {
  return {x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
}
template <typename R>
__device__ Complex<R> operator*(R x, Complex<R> y) {
  return {x * y.re, x * y.im};
}

template <typename E>
__device__ Part<E> SquaredMagnitude(E x) {
  return Re(Conj(x) * x);
}

// The larger magnitude of x's parts.
template <typename E>
__device__ Part<E> LargestPart(E x) {
  return fmax(fabs(Re(x)), fabs(Im(x)));
}

// |x|² must be in range if x is complex.
template <typename E>
__device__ E Reciprocal(E x) {
  if constexpr (std::is_same_v<E, Part<E>>) {
    return 1 / x;
  } else {
    return (1 / SquaredMagnitude(x)) * Conj(x);
  }
}

// These work among kLanes neighbouring threads, a warp or a gang, whose lanes count from 0.
template <int kLanes = kWarp, typename R>
__device__ R FromLane(R value, int lane) {
  return __shfl_sync(kAllLanes, value, lane, kLanes);
}
template <int kLanes = kWarp, typename R>
__device__ Complex<R> FromLane(Complex<R> value, int lane) {
  return {FromLane<kLanes>(value.re, lane), FromLane<kLanes>(value.im, lane)};
}

// Every lane gets the result.
template <int kLanes = kWarp, typename R, typename Combine>
__device__ R AcrossWarp(R value, Combine combine) {
  for (int distance = kLanes / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  return value;
}
template <int kLanes = kWarp, typename R>
__device__ R WarpMax(R value) {
  return AcrossWarp<kLanes>(value, [](R x, R y) { return fmax(x, y); });
}
template <int kLanes = kWarp, typename R>
__device__ R WarpSum(R value) {
  return AcrossWarp<kLanes>(value, [](R x, R y) { return x + y; });
}
template <int kLanes = kWarp, typename R>
__device__ Complex<R> WarpSum(Complex<R> value) {
  return {WarpSum<kLanes>(value.re), WarpSum<kLanes>(value.im)};
}

// The most columns of a leaf.
template <typename E>
inline constexpr int kLeaf = std::is_same_v<E, Part<E>> ? 64 : 32;

}  // namespace tilewise::gpu
