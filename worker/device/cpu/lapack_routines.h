// LAPACK's C interface, on std::complex.
#pragma once

#include <complex>
#include <tuple>

#include "core/scalar.h"

#define LAPACK_COMPLEX_CUSTOM
#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
#include <lapacke.h>

namespace tilewise {

// The routine for T among its s, d, c and z forms.
template <Scalar T, typename... Routines>
auto For(Routines... routines) {
  return std::get<static_cast<int>(kScalarTypeOf<T>)>(std::tuple(routines...));
}

}  // namespace tilewise
