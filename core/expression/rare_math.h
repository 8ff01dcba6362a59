// The less common functions of single elements, with NumPy's special values, for the kernels of
// every backend. Those of complex numbers have the branch cuts of C's.
#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>

#include "core/expression/element_math.h"

namespace tilewise::element {

inline constexpr double kPi = 3.14159265358979323846;
inline constexpr double kLn2 = 0.693147180559945309417;
inline constexpr double kLn10 = 2.30258509299404568402;

// Whole numbers. They wrap, and a division by 0 gives 0.

TILEWISE_EVERYWHERE inline int64_t Fmod(int64_t a, int64_t b) {
  return b == 0 || b == -1 ? 0 : a % b;
}

TILEWISE_EVERYWHERE inline int64_t Remainder(int64_t a, int64_t b) {
  const int64_t rest = Fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

TILEWISE_EVERYWHERE inline int64_t FloorDivide(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return a * b;
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

TILEWISE_EVERYWHERE inline int64_t Reciprocal(int64_t a) {
  return a == 0 ? INT64_MIN : a == 1 || a == -1 ? a : 0;
}

TILEWISE_EVERYWHERE inline int64_t LeftShift(int64_t a, int64_t b) {
  return b < 0 || b > 63 ? 0 : a << b;
}

TILEWISE_EVERYWHERE inline int64_t RightShift(int64_t a, int64_t b) {
  return a >> (b < 0 || b > 63 ? 63 : b);
}

TILEWISE_EVERYWHERE inline uint64_t Magnitude(int64_t a) {
  return a < 0 ? 0 - static_cast<uint64_t>(a) : static_cast<uint64_t>(a);
}

TILEWISE_EVERYWHERE inline int64_t Gcd(int64_t a, int64_t b) {
  uint64_t x = Magnitude(a);
  for (uint64_t y = Magnitude(b); y != 0;) {
    const uint64_t rest = x % y;
    x = y;
    y = rest;
  }
  return static_cast<int64_t>(x);
}

TILEWISE_EVERYWHERE inline int64_t Lcm(int64_t a, int64_t b) {
  const auto common = static_cast<uint64_t>(Gcd(a, b));
  return common == 0 ? 0 : static_cast<int64_t>(Magnitude(a) / common * Magnitude(b));
}

// By squaring. `exponent` is positive.
template <typename E>
TILEWISE_EVERYWHERE E RepeatedProduct(E base, int64_t exponent) {
  for (; exponent % 2 == 0; exponent /= 2) base = base * base;
  E result = base;
  for (exponent /= 2; exponent > 0; exponent /= 2) {
    base = base * base;
    if (exponent % 2 != 0) result = result * base;
  }
  return result;
}

// A step with a negative exponent fails before it gets here.
TILEWISE_EVERYWHERE inline int64_t Power(int64_t a, int64_t b) {
  return b <= 0 ? 1 : static_cast<int64_t>(RepeatedProduct(static_cast<uint64_t>(a), b));
}

TILEWISE_EVERYWHERE inline int64_t Floor(int64_t a) { return a; }
TILEWISE_EVERYWHERE inline int64_t Ceil(int64_t a) { return a; }
TILEWISE_EVERYWHERE inline int64_t Trunc(int64_t a) { return a; }
TILEWISE_EVERYWHERE inline int64_t Round(int64_t a) { return a; }

// Real numbers.

#define TILEWISE_OF_REAL(Name, function) \
  template <std::floating_point R>       \
  TILEWISE_EVERYWHERE R Name(R x) {      \
    return std::function(x);             \
  }
TILEWISE_OF_REAL(Floor, floor)
TILEWISE_OF_REAL(Ceil, ceil)
TILEWISE_OF_REAL(Trunc, trunc)
TILEWISE_OF_REAL(Round, rint)
TILEWISE_OF_REAL(Exp2, exp2)
TILEWISE_OF_REAL(Expm1, expm1)
TILEWISE_OF_REAL(Log2, log2)
TILEWISE_OF_REAL(Log10, log10)
TILEWISE_OF_REAL(Log1p, log1p)
TILEWISE_OF_REAL(Sin, sin)
TILEWISE_OF_REAL(Cos, cos)
TILEWISE_OF_REAL(Tan, tan)
TILEWISE_OF_REAL(Sinh, sinh)
TILEWISE_OF_REAL(Cosh, cosh)
TILEWISE_OF_REAL(Asin, asin)
TILEWISE_OF_REAL(Acos, acos)
TILEWISE_OF_REAL(Atan, atan)
TILEWISE_OF_REAL(Asinh, asinh)
TILEWISE_OF_REAL(Acosh, acosh)
TILEWISE_OF_REAL(Atanh, atanh)
#undef TILEWISE_OF_REAL

template <std::floating_point R>
TILEWISE_EVERYWHERE R Tanh(R x) {
  return VectorMath<R>::Tanh(x);
}

template <typename E>
TILEWISE_EVERYWHERE E Sign(E x) {
  return x > 0 ? E{1} : x < 0 ? E{-1} : x == 0 ? E{0} : x;
}

template <std::floating_point R>
TILEWISE_EVERYWHERE R Reciprocal(R x) {
  return 1 / x;
}

template <std::floating_point R>
TILEWISE_EVERYWHERE R Power(R a, R b) {
  return std::pow(a, b);
}

template <std::floating_point R>
TILEWISE_EVERYWHERE R Fmod(R a, R b) {
  return std::fmod(a, b);
}

// Has the sign of b.
template <std::floating_point R>
TILEWISE_EVERYWHERE R Remainder(R a, R b) {
  const R rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(rest, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

// Agrees with Remainder, which ⌊a / b⌋ does not if the quotient is rounded up to a whole number.
template <std::floating_point R>
TILEWISE_EVERYWHERE R FloorDivide(R a, R b) {
  if (b == 0) return a / b;
  const R rest = std::fmod(a, b);
  const R quotient = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0) ? R{1} : R{0});
  if (quotient == 0) return std::copysign(quotient, a / b);
  const R below = std::floor(quotient);
  return quotient - below > R{0.5} ? below + 1 : below;
}

// log(eᵃ + eᵇ), or the same to another base, whose natural logarithm is `unit`.
template <std::floating_point R>
TILEWISE_EVERYWHERE R LogOfSum(R a, R b, R unit) {
  const R gap = a == b ? 0 : std::fabs(a - b);
  return (a > b ? a : b) + std::log1p(unit == 1 ? std::exp(-gap) : std::exp2(-gap)) / unit;
}

template <std::floating_point R>
TILEWISE_EVERYWHERE R LogGamma(R x) {
  if (std::isinf(x)) return x;
#ifdef TILEWISE_GPU_SOURCE
  return std::lgamma(x);
#else
  int sign = 0;  // std::lgamma would keep it in a global variable.
  return static_cast<R>(lgamma_r(x, &sign));
#endif
}

// Complex numbers.

template <typename R>
TILEWISE_EVERYWHERE Complex<R> Round(Complex<R> z) {
  return {std::rint(z.re), std::rint(z.im)};
}

template <typename R>
TILEWISE_EVERYWHERE Complex<R> Sign(Complex<R> z) {
  if (z.re == 0 && z.im == 0) return {0, 0};
  if (std::isinf(z.re) != std::isinf(z.im)) {
    return std::isinf(z.re) ? Complex<R>{Sign(z.re), 0} : Complex<R>{0, Sign(z.im)};
  }
  const Wide scaled = Scaled(SafeScale(In<double>(z)), In<double>(z));
  return In<R>(scaled / Abs(scaled));
}

TILEWISE_EVERYWHERE inline Wide Reciprocal(Wide z) { return Wide{1, 0} / z; }

TILEWISE_EVERYWHERE inline Wide Power(Wide a, Wide b) {
  if (b.re == 0 && b.im == 0) return {1, 0};
  if (a.re == 0 && a.im == 0) return b.re > 0 ? Wide{0, 0} : Wide{NAN, NAN};
  if (b.im != 0 || std::fabs(b.re) >= 100 || b.re != std::rint(b.re)) return Exp(b * Log(a));
  const Wide product = RepeatedProduct(a, static_cast<int64_t>(std::fabs(b.re)));
  return b.re < 0 ? Reciprocal(product) : product;
}

TILEWISE_EVERYWHERE inline Wide Exp2(Wide z) { return Exp(Scaled(kLn2, z)); }
TILEWISE_EVERYWHERE inline Wide Log2(Wide z) { return Log(z) / kLn2; }
TILEWISE_EVERYWHERE inline Wide Log10(Wide z) { return Log(z) / kLn10; }

TILEWISE_EVERYWHERE inline Wide Expm1(Wide z) {
  const Wide power = Exp(z);
  if (!(std::fabs(z.re) < 1)) return {power.re - 1, power.im};
  const double half = std::sin(z.im / 2);
  const double versine = 2 * half * half;  // 1 − cos
  return {std::expm1(z.re) * (1 - versine) - versine, power.im};
}

TILEWISE_EVERYWHERE inline Wide Log1p(Wide z) {
  const Wide plain = Log(Wide{1 + z.re, z.im});
  if (!(std::fabs(z.re) < 0.5 && std::fabs(z.im) < 0.5)) return plain;
  return {std::log1p(z.re * (2 + z.re) + z.im * z.im) / 2, plain.im};
}

// (c·cosh x, s·sinh x), which are in range for larger x than cosh x is.
TILEWISE_OUT_OF_LINE Wide Hyperbolic(double x, double c, double s) {
  if (!(std::fabs(x) > 700)) return {c * std::cosh(x), s * std::sinh(x)};
  const double root = std::exp(std::fabs(x) / 2);
  return {root * c / 2 * root, std::copysign(root, x) * s / 2 * root};
}

TILEWISE_OUT_OF_LINE Wide Sinh(Wide z) {
  if (!std::isfinite(z.im) && (z.re == 0 || std::isinf(z.re))) return {z.re, NAN};
  const Wide parts = Hyperbolic(z.re, std::sin(z.im), std::cos(z.im));
  return {parts.im, z.im == 0 ? z.im : parts.re};
}

TILEWISE_OUT_OF_LINE Wide Cosh(Wide z) {
  if (!std::isfinite(z.im) && z.re == 0) return {NAN, 0};
  if (!std::isfinite(z.im) && std::isinf(z.re)) return {INFINITY, NAN};
  const Wide parts = Hyperbolic(z.re, std::cos(z.im), std::sin(z.im));
  return {parts.re, z.im == 0 ? z.im * std::copysign(1.0, z.re) : parts.im};
}

TILEWISE_OUT_OF_LINE Wide Tanh(Wide z) {
  if (z.im == 0) return {std::tanh(z.re), z.im};
  if (!std::isfinite(z.im)) {
    if (std::isinf(z.re)) return {std::copysign(1.0, z.re), std::copysign(0.0, z.im)};
    return {z.re == 0 ? z.re : NAN, NAN};
  }
  const double sine = std::sin(z.im);
  const double cosine = std::cos(z.im);
  if (std::fabs(z.re) > 22) {
    return {std::copysign(1.0, z.re), 4 * sine * cosine * std::exp(-2 * std::fabs(z.re))};
  }
  const Wide parts = Hyperbolic(z.re, 1, 1);
  return Wide{parts.re * parts.im, sine * cosine} / (parts.im * parts.im + cosine * cosine);
}

// Beside such a number, 1 is lost in rounding.
TILEWISE_EVERYWHERE inline bool IsHuge(Wide z) {
  return std::fabs(z.re) > 0x1p60 || std::fabs(z.im) > 0x1p60;
}

// arcsin z or arccos z, by Kahan's formulas in √(1 − z) and √(1 + z).
TILEWISE_OUT_OF_LINE Wide InverseSine(Wide z, bool cosine) {
  double adjacent = 0;
  double imag = 0;
  if (IsHuge(z) || z.re == 0) {
    adjacent = z.re == 0 ? 1 : std::fabs(z.im);
    imag = z.re == 0 ? std::asinh(z.im) : std::copysign(Log(z).re + kLn2, z.im);
  } else {
    const Wide below = Sqrt(Wide{1 - z.re, -z.im});
    const Wide above = Sqrt(Wide{1 + z.re, z.im});
    adjacent = below.re * above.re - below.im * above.im;
    imag = std::asinh(below.re * above.im - below.im * above.re);
  }
  return cosine ? Wide{std::atan2(adjacent, z.re), -imag} : Wide{std::atan2(z.re, adjacent), imag};
}

TILEWISE_OUT_OF_LINE Wide Atanh(Wide z) {
  if (z.re == 0) return {z.re, std::atan(z.im)};
  if (IsHuge(z)) {
    const double size = Abs(z);
    return {std::isinf(size) ? std::copysign(0.0, z.re) : z.re / size / size,
            std::isnan(size) || std::isnan(z.im) ? NAN : std::copysign(kPi / 2, z.im)};
  }
  const double x = std::fabs(z.re);
  const double y = z.im;
  const double real = x == 1 && std::fabs(y) < 0x1p-60
                          ? (kLn2 - std::log(std::fabs(y))) / 2
                          : std::log1p(4 * x / ((1 - x) * (1 - x) + y * y)) / 4;
  return {std::copysign(real, z.re), std::atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2};
}

// For an odd function that is real on the real axis, −i·f(i·z) = Mirrored(f(Mirrored(z))).
TILEWISE_EVERYWHERE inline Wide Mirrored(Wide z) { return {z.im, z.re}; }

TILEWISE_EVERYWHERE inline Wide Sin(Wide z) { return Mirrored(Sinh(Mirrored(z))); }
TILEWISE_EVERYWHERE inline Wide Cos(Wide z) { return Cosh(Wide{-z.im, z.re}); }
TILEWISE_EVERYWHERE inline Wide Tan(Wide z) { return Mirrored(Tanh(Mirrored(z))); }
TILEWISE_EVERYWHERE inline Wide Asin(Wide z) { return InverseSine(z, /*cosine=*/false); }
TILEWISE_EVERYWHERE inline Wide Acos(Wide z) { return InverseSine(z, /*cosine=*/true); }
TILEWISE_EVERYWHERE inline Wide Atan(Wide z) { return Mirrored(Atanh(Mirrored(z))); }
TILEWISE_EVERYWHERE inline Wide Asinh(Wide z) { return Mirrored(Asin(Mirrored(z))); }

TILEWISE_EVERYWHERE inline Wide Acosh(Wide z) {
  const Wide angle = Acos(z);
  return {std::fabs(angle.im), std::copysign(angle.re, z.im)};
}

}  // namespace tilewise::element
