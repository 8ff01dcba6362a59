// Arithmetic on single elements, for the kernels of every backend. Nothing overflows or underflows
// on the way to a result that is in range. Whole numbers wrap, for which host code needs -fwrapv.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "core/expression/careful_sums.h"
#include "core/scalar.h"

#ifndef TILEWISE_GPU_SOURCE
#include "core/expression/vector_math.h"
#endif

// For a long function that several others call.
#define TILEWISE_OUT_OF_LINE __attribute__((noinline)) TILEWISE_EVERYWHERE inline

namespace tilewise::element {

#ifdef TILEWISE_GPU_SOURCE
// A GPU needs no vector code.
template <std::floating_point R>
struct VectorMath {
  TILEWISE_EVERYWHERE static R Exp(R x) { return std::exp(x); }
  TILEWISE_EVERYWHERE static R Log(R x) { return std::log(x); }
  TILEWISE_EVERYWHERE static R Tanh(R x) { return std::tanh(x); }
};
#endif

// Has the layout of std::complex, which a GPU cannot use.
template <typename R>
struct alignas(2 * sizeof(R)) Complex {
  R re;
  R im;
};
using Wide = Complex<double>;

template <typename T>
struct ElementOf {
  using Type = T;
};
template <typename R>
struct ElementOf<std::complex<R>> {
  using Type = Complex<R>;
};
// The type in which kernels hold a stored T.
template <Stored T>
using Of = typename ElementOf<T>::Type;

template <typename E>
inline constexpr bool kIsReal = std::is_arithmetic_v<E>;

template <typename E>
inline constexpr ScalarType kTypeOf = std::is_same_v<E, Bool>             ? ScalarType::kBool
                                      : std::is_same_v<E, int64_t>        ? ScalarType::kInt64
                                      : std::is_same_v<E, float>          ? ScalarType::kFloat32
                                      : std::is_same_v<E, double>         ? ScalarType::kFloat64
                                      : std::is_same_v<E, Complex<float>> ? ScalarType::kComplex64
                                                                          : ScalarType::kComplex128;

template <typename E>
TILEWISE_EVERYWHERE auto RealPart(E x) {
  if constexpr (kIsReal<E>) {
    return x;
  } else {
    return x.re;
  }
}

template <typename E>
TILEWISE_EVERYWHERE auto ImagPart([[maybe_unused]] E x) {
  if constexpr (kIsReal<E>) {
    return E{};
  } else {
    return x.im;
  }
}

// As NumPy's `astype` on x86-64: a number that no int64 is near becomes the lowest.
template <typename To, typename From>
TILEWISE_EVERYWHERE To Convert(From x) {
  if constexpr (std::is_same_v<To, Bool>) {
    return RealPart(x) != 0 || ImagPart(x) != 0;
  } else if constexpr (!kIsReal<To>) {
    return {Convert<decltype(To::re)>(RealPart(x)), Convert<decltype(To::re)>(ImagPart(x))};
  } else if constexpr (std::is_same_v<From, Bool>) {
    return x != 0 ? To{1} : To{0};
  } else if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
    return std::fabs(RealPart(x)) < 0x1p63 ? static_cast<To>(RealPart(x)) : INT64_MIN;
  } else {
    return static_cast<To>(RealPart(x));
  }
}

// x in the precision R.
template <typename R, typename E>
TILEWISE_EVERYWHERE auto In(E x) {
  if constexpr (kIsReal<E>) {
    return static_cast<R>(x);
  } else {
    return Complex<R>{static_cast<R>(x.re), static_cast<R>(x.im)};
  }
}

template <typename E>
TILEWISE_EVERYWHERE E Conj(E x) {
  if constexpr (!kIsReal<E>) x.im = -x.im;
  return x;
}

template <typename R>
TILEWISE_EVERYWHERE Complex<R> operator+(Complex<R> x, Complex<R> y) {
  return {x.re + y.re, x.im + y.im};
}

template <typename R>
TILEWISE_EVERYWHERE Complex<R> operator-(Complex<R> x) {
  return {-x.re, -x.im};
}

template <typename R>
TILEWISE_EVERYWHERE Complex<R> operator-(Complex<R> x, Complex<R> y) {
  return {x.re - y.re, x.im - y.im};
}

template <typename R>
TILEWISE_EVERYWHERE bool operator==(Complex<R> x, Complex<R> y) {
  return x.re == y.re && x.im == y.im;
}

template <typename R>
TILEWISE_EVERYWHERE Complex<R> operator*(Complex<R> x, Complex<R> y) {
  return {x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
}

template <typename R>
TILEWISE_EVERYWHERE Complex<R> operator/(Complex<R> x, R y) {
  return {x.re / y, x.im / y};
}

// A real factor scales each part by itself: (∞ + i)·(1 + 0i) would be ∞ + NaN·i.
template <typename R>
TILEWISE_EVERYWHERE Complex<R> Scaled(R factor, Complex<R> x) {
  return {factor * x.re, factor * x.im};
}

template <typename E>
TILEWISE_EVERYWHERE bool IsNan([[maybe_unused]] E x) {
  if constexpr (std::is_integral_v<E>) {
    return false;
  } else {
    return std::isnan(RealPart(x)) || std::isnan(ImagPart(x));
  }
}

template <typename E>
TILEWISE_EVERYWHERE bool IsInf([[maybe_unused]] E x) {
  if constexpr (std::is_integral_v<E>) {
    return false;
  } else {
    return std::isinf(RealPart(x)) || std::isinf(ImagPart(x));
  }
}

// NumPy orders complex numbers by their real parts first. One with a NaN has no place.
template <typename R>
TILEWISE_EVERYWHERE bool operator<(Complex<R> x, Complex<R> y) {
  return x.re == y.re ? x.im < y.im : x.re < y.re && !IsNan(x.im) && !IsNan(y.im);
}

template <typename R>
TILEWISE_EVERYWHERE bool operator<=(Complex<R> x, Complex<R> y) {
  return x < y || x == y;
}

// These two carry NaN.
template <typename E>
TILEWISE_EVERYWHERE E Maximum(E a, E b) {
  return b < a || IsNan(a) ? a : b;
}

template <typename E>
TILEWISE_EVERYWHERE E Minimum(E a, E b) {
  return a < b || IsNan(a) ? a : b;
}

// A power of 4 that takes z away from both ends of the range of doubles.
TILEWISE_EVERYWHERE inline double SafeScale(Wide z) {
  // From a test of |re| + |im|, GCC 14 concludes that neither is infinite even if the other is NaN.
  const double re = std::fabs(z.re);
  const double im = std::fabs(z.im);
  return re > 0x1p1019 || im > 0x1p1019 ? 0.25 : re < 0x1p-900 && im < 0x1p-900 ? 0x1p200 : 1;
}

TILEWISE_EVERYWHERE inline int64_t Abs(int64_t x) { return x < 0 ? -x : x; }
TILEWISE_EVERYWHERE inline float Abs(float x) { return std::fabs(x); }
TILEWISE_EVERYWHERE inline double Abs(double x) { return std::fabs(x); }

TILEWISE_EVERYWHERE inline double Abs(Wide z) {
  const double square = z.re * z.re + z.im * z.im;
  if (square > 0x1p-900 && square < 0x1p900) return std::sqrt(square);
  // CUDA's hypot may round the largest finite numbers up to infinity.
  if (std::isinf(z.re) || std::isinf(z.im)) return INFINITY;
  const double scale = square < 1 ? 0x1p600 : 0x1p-600;
  z = {scale * z.re, scale * z.im};
  return std::sqrt(z.re * z.re + z.im * z.im) / scale;
}

TILEWISE_EVERYWHERE inline float Abs(Complex<float> z) { return In<float>(Abs(In<double>(z))); }

// Smith's method, on scaled operands.
TILEWISE_EVERYWHERE inline Wide operator/(Wide x, Wide y) {
  if (y.im == 0) return x / y.re;
  if (std::fabs(y.im) > std::fabs(y.re)) {  // multiplies both by −i
    x = {x.im, -x.re};
    y = {y.im, -y.re};
  }
  const double above = SafeScale(x);
  const double below = SafeScale(y);
  const double ratio = y.im / y.re;
  const double divisor = below * y.re + below * y.im * ratio;
  x = Scaled(above, x);
  const Wide quotient = Wide{x.re + x.im * ratio, x.im - x.re * ratio} / divisor;
  return above == below ? quotient : Scaled(below / above, quotient);
}

TILEWISE_OUT_OF_LINE Wide Sqrt(Wide z) {
  if (z.re == 0 && z.im == 0) return {0, z.im};
  if (std::isinf(z.im)) return {INFINITY, z.im};
  const double scale = SafeScale(z);
  const double large =
      std::sqrt((std::fabs(scale * z.re) + Abs(Scaled(scale, z))) / 2) / std::sqrt(scale);
  const double small = z.im / (2 * large);
  return z.re >= 0 ? Wide{large, small} : Wide{std::fabs(small), std::copysign(large, z.im)};
}

TILEWISE_OUT_OF_LINE Wide Exp(Wide z) {
  if (z.im == 0) return {std::exp(z.re), z.im};
  if (std::isinf(z.re) && !std::isfinite(z.im)) return z.re < 0 ? Wide{0, 0} : Wide{z.re, NAN};
  const bool huge = z.re > 700;
  const double first = std::exp(huge ? z.re / 2 : z.re);
  const double second = huge ? first : 1;
  return {first * std::cos(z.im) * second, first * std::sin(z.im) * second};
}

TILEWISE_OUT_OF_LINE Wide Log(Wide z) {
  const double angle = std::atan2(z.im, z.re);
  const double scale = SafeScale(z);
  const double size = Abs(Scaled(scale, z));
  if (size > 0.75 && size < 1.5) {  // log(size) would lose what sets |z| apart from 1
    DoubledSum excess;
    excess.Add(-1, 0);
    excess.AddProduct(z.re, z.re);
    excess.AddProduct(z.im, z.im);
    return {std::log1p(excess.high + excess.low) / 2, angle};
  }
  return {std::log(size) - (scale == 1 ? 0 : std::log(scale)), angle};
}

// 1/(1 + e⁻ᶻ) = eᶻ/(1 + eᶻ); takes the form whose power is small.
TILEWISE_EVERYWHERE inline Wide Logistic(Wide z) {
  const Wide power = Exp(z.re >= 0 ? Wide{-z.re, -z.im} : z);
  return (z.re >= 0 ? Wide{1, 0} : power) / Wide{1 + power.re, power.im};
}

template <std::floating_point R>
TILEWISE_EVERYWHERE R Sqrt(R x) {
  return std::sqrt(x);
}

template <std::floating_point R>
TILEWISE_EVERYWHERE R Exp(R x) {
  return VectorMath<R>::Exp(x);
}

template <std::floating_point R>
TILEWISE_EVERYWHERE R Log(R x) {
  return VectorMath<R>::Log(x);
}

template <std::floating_point R>
TILEWISE_EVERYWHERE R Logistic(R x) {
  const R power = Exp(-std::fabs(x));
  return (x >= 0 ? 1 : power) / (1 + power);
}

}  // namespace tilewise::element
