// Picks a library's routine for a scalar type, and gives its arguments the library's types.
#pragma once

#include <cublas_v2.h>

#include <tuple>

#include "core/view.h"

namespace tilewise {

// The one for T among the s, d, c and z forms.
template <Scalar T, typename... Forms>
auto For(Forms... forms) {
  return std::get<static_cast<int>(kScalarTypeOf<T>)>(std::tuple(forms...));
}

template <Scalar T>
auto Native(Coefficient value) {
  const double re = value.real();
  const double im = value.imag();
  return For<T>(static_cast<float>(re), re, make_cuComplex(re, im), make_cuDoubleComplex(re, im));
}

template <Scalar T>
auto* In(ConstView view) {
  return reinterpret_cast<const decltype(Native<T>(0))*>(view.data);
}

template <Scalar T>
auto* Out(View view) {
  return reinterpret_cast<decltype(Native<T>(0))*>(view.data);
}

}  // namespace tilewise
