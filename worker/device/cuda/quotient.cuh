// Division over the whole range of a real or complex type.
#pragma once

#include "worker/device/cuda/arithmetic.cuh"

namespace tilewise::gpu {

template <typename R>
__device__ R Quotient(R x, R y) {
  return x / y;
}
template <typename R>
__device__ Complex<R> Quotient(Complex<R> x, Complex<R> y) {
  const R size = LargestPart(y);
  return Complex<R>{x.re / size, x.im / size} * Reciprocal(Complex<R>{y.re / size, y.im / size});
}

}  // namespace tilewise::gpu
