// Arithmetic on single elements, for the kernels of every backend. Nothing overflows or underflows
// on the way to a result that is in range.
#pragma once

#include <cmath>
#include <type_traits>

#include "worker/device/array_kernels.h"

namespace tilewise::element {

// Has the layout of std::complex, which a GPU cannot use.
template <typename R>
struct alignas(2 * sizeof(R)) Complex {
  R re;
  R im;
};
using Wide = Complex<double>;

template <Scalar T>
using Of = std::conditional_t<kIsComplex<T>, Complex<Real<T>>, T>;

template <typename E>
inline constexpr bool kIsReal = std::is_floating_point_v<E>;

template <Scalar T>
Of<T> Rounded(Coefficient value) {
  if constexpr (kIsComplex<T>) {
    return {static_cast<Real<T>>(value.real()), static_cast<Real<T>>(value.imag())};
  } else {
    return static_cast<T>(value.real());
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
TILEWISE_EVERYWHERE Complex<R> operator*(Complex<R> x, Complex<R> y) {
  return {x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
}

template <typename R>
TILEWISE_EVERYWHERE Complex<R> operator/(Complex<R> x, R y) {
  return {x.re / y, x.im / y};
}

// A real factor scales each part by itself: (∞ + i)·(1 + 0i) would be ∞ + NaN·i.
template <typename E>
TILEWISE_EVERYWHERE E Scaled(E factor, E x) {
  if constexpr (!kIsReal<E>) {
    if (factor.im == 0) return {factor.re * x.re, factor.re * x.im};
  }
  return factor * x;
}

// A power of 4 that takes z away from both ends of the range of doubles.
TILEWISE_EVERYWHERE inline double SafeScale(Wide z) {
  const double size = std::fabs(z.re) + std::fabs(z.im);
  return size > 0x1p1020 ? 0.25 : size < 0x1p-900 ? 0x1p200 : 1;
}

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
  x = Scaled<Wide>({above, 0}, x);
  const Wide quotient = Wide{x.re + x.im * ratio, x.im - x.re * ratio} / divisor;
  return above == below ? quotient : Scaled<Wide>({below / above, 0}, quotient);
}

TILEWISE_EVERYWHERE inline Wide Sqrt(Wide z) {
  if (z.re == 0 && z.im == 0) return {0, z.im};
  if (std::isinf(z.im)) return {INFINITY, z.im};
  const double scale = SafeScale(z);
  const double large = std::sqrt((std::fabs(scale * z.re) + Abs(Scaled<Wide>({scale, 0}, z))) / 2) /
                       std::sqrt(scale);
  const double small = z.im / (2 * large);
  return z.re >= 0 ? Wide{large, small} : Wide{std::fabs(small), std::copysign(large, z.im)};
}

TILEWISE_EVERYWHERE inline Wide Exp(Wide z) {
  if (z.im == 0) return {std::exp(z.re), z.im};
  if (std::isinf(z.re) && !std::isfinite(z.im)) return z.re < 0 ? Wide{0, 0} : Wide{z.re, NAN};
  const bool huge = z.re > 700;
  const double first = std::exp(huge ? z.re / 2 : z.re);
  const double second = huge ? first : 1;
  return {first * std::cos(z.im) * second, first * std::sin(z.im) * second};
}

TILEWISE_EVERYWHERE inline Wide Log(Wide z) {
  const double angle = std::atan2(z.im, z.re);
  const double scale = SafeScale(z);
  const double size = Abs(Scaled<Wide>({scale, 0}, z));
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

template <Formula::Kind kKind>
inline constexpr int kInputs = kKind == Formula::Kind::kConstant ? 0
                               : kKind == Formula::Kind::kSum || kKind == Formula::Kind::kProduct ||
                                       kKind == Formula::Kind::kQuotient
                                   ? 2
                                   : 1;

template <Formula::Kind kKind, typename R>
TILEWISE_EVERYWHERE R Function(R a, [[maybe_unused]] R b) {
  if constexpr (kKind == Formula::Kind::kQuotient) {
    return a / b;
  } else if constexpr (kKind == Formula::Kind::kReal) {
    return a;
  } else if constexpr (kKind == Formula::Kind::kImag) {
    return 0;
  } else if constexpr (kKind == Formula::Kind::kAbs) {
    return std::fabs(a);
  } else if constexpr (kKind == Formula::Kind::kSqrt) {
    return std::sqrt(a);
  } else if constexpr (kKind == Formula::Kind::kExp) {
    return std::exp(a);
  } else if constexpr (kKind == Formula::Kind::kLog) {
    return std::log(a);
  } else {
    static_assert(kKind == Formula::Kind::kLogistic);
    const R power = std::exp(-std::fabs(a));
    return (a >= 0 ? 1 : power) / (1 + power);
  }
}

template <Formula::Kind kKind, typename R>
TILEWISE_EVERYWHERE auto Function(Complex<R> a, [[maybe_unused]] Complex<R> b) {
  if constexpr (kKind == Formula::Kind::kQuotient) {
    return In<R>(In<double>(a) / In<double>(b));
  } else if constexpr (kKind == Formula::Kind::kReal) {
    return a.re;
  } else if constexpr (kKind == Formula::Kind::kImag) {
    return a.im;
  } else if constexpr (kKind == Formula::Kind::kAbs) {
    return In<R>(Abs(In<double>(a)));
  } else if constexpr (kKind == Formula::Kind::kSqrt) {
    return In<R>(Sqrt(In<double>(a)));
  } else if constexpr (kKind == Formula::Kind::kExp) {
    return In<R>(Exp(In<double>(a)));
  } else if constexpr (kKind == Formula::Kind::kLog) {
    return In<R>(Log(In<double>(a)));
  } else {
    static_assert(kKind == Formula::Kind::kLogistic);
    return In<R>(Logistic(In<double>(a)));
  }
}

// A Formula for elements of type E.
template <Formula::Kind kKind, typename E>
struct Evaluator {
  TILEWISE_EVERYWHERE auto operator()([[maybe_unused]] E a, [[maybe_unused]] E b) const {
    if constexpr (kKind == Formula::Kind::kConstant) {
      return beta;
    } else if constexpr (kKind == Formula::Kind::kAffine) {
      return Scaled(alpha, a) + beta;
    } else if constexpr (kKind == Formula::Kind::kSum) {
      return Scaled(alpha, a) + Scaled(beta, b);
    } else if constexpr (kKind == Formula::Kind::kProduct) {
      return a * b;
    } else if constexpr (kKind == Formula::Kind::kConjugate) {
      return Conj(a);
    } else {
      return Function<kKind>(a, b);
    }
  }

  E alpha;
  E beta;
};

// Calls `visit.operator()<kind>()`.
template <typename Visitor>
decltype(auto) DispatchKind(Formula::Kind kind, Visitor&& visit) {
  switch (kind) {
    case Formula::Kind::kConstant:
      return visit.template operator()<Formula::Kind::kConstant>();
    case Formula::Kind::kAffine:
      return visit.template operator()<Formula::Kind::kAffine>();
    case Formula::Kind::kSum:
      return visit.template operator()<Formula::Kind::kSum>();
    case Formula::Kind::kProduct:
      return visit.template operator()<Formula::Kind::kProduct>();
    case Formula::Kind::kQuotient:
      return visit.template operator()<Formula::Kind::kQuotient>();
    case Formula::Kind::kConjugate:
      return visit.template operator()<Formula::Kind::kConjugate>();
    case Formula::Kind::kReal:
      return visit.template operator()<Formula::Kind::kReal>();
    case Formula::Kind::kImag:
      return visit.template operator()<Formula::Kind::kImag>();
    case Formula::Kind::kAbs:
      return visit.template operator()<Formula::Kind::kAbs>();
    case Formula::Kind::kSqrt:
      return visit.template operator()<Formula::Kind::kSqrt>();
    case Formula::Kind::kExp:
      return visit.template operator()<Formula::Kind::kExp>();
    case Formula::Kind::kLog:
      return visit.template operator()<Formula::Kind::kLog>();
    case Formula::Kind::kLogistic:
      return visit.template operator()<Formula::Kind::kLogistic>();
  }
  __builtin_unreachable();
}

}  // namespace tilewise::element
