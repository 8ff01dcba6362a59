// The element-wise functions. The planner and every device read this one table.
#pragma once

#include <string_view>

#include "core/expression/element_math.h"
#include "core/expression/program.h"
#include "core/expression/rare_math.h"

// ROW(constant, NumPy's name, arguments, Domain, formula of `a`, `b` and `condition`).
// The formula's C++ type is the result's type. A row without a name is the compiler's own.
#define TILEWISE_COMMON_FUNCTIONS(ROW)                          \
  ROW(kAdd, "add", 2, kAll, a + b)                              \
  ROW(kSubtract, "subtract", 2, kNumbers, a - b)                \
  ROW(kMultiply, "multiply", 2, kAll, (a * b))                  \
  ROW(kScale, "", 2, kComplex, Scaled(a.re, b))                 \
  ROW(kDivide, "divide", 2, kFloating, a / b)                   \
  ROW(kNegative, "negative", 1, kNumbers, -a)                   \
  ROW(kConjugate, "conjugate", 1, kAll, Conj(a))                \
  ROW(kReal, "real", 1, kAll, RealPart(a))                      \
  ROW(kImag, "imag", 1, kAll, ImagPart(a))                      \
  ROW(kAbsolute, "absolute", 1, kAll, Abs(a))                   \
  ROW(kSquare, "square", 1, kAll, (a * a))                      \
  ROW(kSqrt, "sqrt", 1, kFloating, Sqrt(a))                     \
  ROW(kExp, "exp", 1, kFloating, Exp(a))                        \
  ROW(kLog, "log", 1, kFloating, Log(a))                        \
  ROW(kLogistic, "logistic", 1, kFloating, Logistic(a))         \
  ROW(kMaximum, "maximum", 2, kAll, Maximum(a, b))              \
  ROW(kMinimum, "minimum", 2, kAll, Minimum(a, b))              \
  ROW(kEqual, "equal", 2, kAll, a == b)                         \
  ROW(kNotEqual, "not_equal", 2, kAll, !(a == b))               \
  ROW(kLess, "less", 2, kAll, a < b)                            \
  ROW(kLessEqual, "less_equal", 2, kAll, a <= b)                \
  ROW(kGreater, "greater", 2, kAll, b < a)                      \
  ROW(kGreaterEqual, "greater_equal", 2, kAll, b <= a)          \
  ROW(kLogicalAnd, "logical_and", 2, kTruths, a != 0 && b != 0) \
  ROW(kLogicalOr, "logical_or", 2, kTruths, a != 0 || b != 0)   \
  ROW(kLogicalNot, "logical_not", 1, kTruths, a == 0)           \
  ROW(kIsNan, "isnan", 1, kAll, IsNan(a))                       \
  ROW(kIsInf, "isinf", 1, kAll, IsInf(a))                       \
  ROW(kIsFinite, "isfinite", 1, kAll, !IsNan(a) && !IsInf(a))   \
  ROW(kWhere, "where", 3, kAll, condition != 0 ? a : b)

// A GPU calls these for each element, from a second copy of its interpreter, so that they cost the
// common ones neither registers nor code.
#define TILEWISE_RARE_FUNCTIONS(ROW)                                                  \
  ROW(kPositive, "positive", 1, kNumbers, a)                                          \
  ROW(kSign, "sign", 1, kNumbers, Sign(a))                                            \
  ROW(kSignBit, "signbit", 1, kRealFloating, std::copysign(E{1}, a) < 0)              \
  ROW(kCopySign, "copysign", 2, kRealFloating, std::copysign(a, b))                   \
  ROW(kNextAfter, "nextafter", 2, kRealFloating, std::nextafter(a, b))                \
  ROW(kHeaviside, "heaviside", 2, kRealFloating, a == 0 ? b : a < 0 ? E{0} : Sign(a)) \
  ROW(kFmax, "fmax", 2, kAll, b <= a || IsNan(b) ? a : b)                             \
  ROW(kFmin, "fmin", 2, kAll, a <= b || IsNan(b) ? a : b)                             \
  ROW(kFloor, "floor", 1, kReal, Floor(a))                                            \
  ROW(kCeil, "ceil", 1, kReal, Ceil(a))                                               \
  ROW(kTrunc, "trunc", 1, kReal, Trunc(a))                                            \
  ROW(kRound, "round", 1, kAll, Round(a))                                             \
  ROW(kRint, "rint", 1, kFloating, Round(a))                                          \
  ROW(kFloorDivide, "floor_divide", 2, kRealNumbers, FloorDivide(a, b))               \
  ROW(kRemainder, "remainder", 2, kRealNumbers, Remainder(a, b))                      \
  ROW(kFmod, "fmod", 2, kRealNumbers, Fmod(a, b))                                     \
  ROW(kReciprocal, "reciprocal", 1, kPowers, Reciprocal(a))                           \
  ROW(kPower, "power", 2, kPowers, Power(a, b))                                       \
  ROW(kCbrt, "cbrt", 1, kRealFloating, std::cbrt(a))                                  \
  ROW(kHypot, "hypot", 2, kRealFloating, Abs(Complex<E>{a, b}))                       \
  ROW(kExp2, "exp2", 1, kFloating, Exp2(a))                                           \
  ROW(kExpm1, "expm1", 1, kFloating, Expm1(a))                                        \
  ROW(kLog2, "log2", 1, kFloating, Log2(a))                                           \
  ROW(kLog10, "log10", 1, kFloating, Log10(a))                                        \
  ROW(kLog1p, "log1p", 1, kFloating, Log1p(a))                                        \
  ROW(kLogAddExp, "logaddexp", 2, kRealFloating, LogOfSum(a, b, E{1}))                \
  ROW(kLogAddExp2, "logaddexp2", 2, kRealFloating, LogOfSum(a, b, In<E>(kLn2)))       \
  ROW(kSin, "sin", 1, kFloating, Sin(a))                                              \
  ROW(kCos, "cos", 1, kFloating, Cos(a))                                              \
  ROW(kTan, "tan", 1, kFloating, Tan(a))                                              \
  ROW(kArcsin, "arcsin", 1, kFloating, Asin(a))                                       \
  ROW(kArccos, "arccos", 1, kFloating, Acos(a))                                       \
  ROW(kArctan, "arctan", 1, kFloating, Atan(a))                                       \
  ROW(kArctan2, "arctan2", 2, kRealFloating, std::atan2(a, b))                        \
  ROW(kSinh, "sinh", 1, kFloating, Sinh(a))                                           \
  ROW(kCosh, "cosh", 1, kFloating, Cosh(a))                                           \
  ROW(kTanh, "tanh", 1, kFloating, Tanh(a))                                           \
  ROW(kArcsinh, "arcsinh", 1, kFloating, Asinh(a))                                    \
  ROW(kArccosh, "arccosh", 1, kFloating, Acosh(a))                                    \
  ROW(kArctanh, "arctanh", 1, kFloating, Atanh(a))                                    \
  ROW(kDeg2Rad, "deg2rad", 1, kRealFloating, In<E>(kPi / 180) * a)                    \
  ROW(kRad2Deg, "rad2deg", 1, kRealFloating, In<E>(180 / kPi) * a)                    \
  ROW(kErf, "erf", 1, kRealFloating, std::erf(a))                                     \
  ROW(kErfc, "erfc", 1, kRealFloating, std::erfc(a))                                  \
  ROW(kGammaLn, "gammaln", 1, kRealFloating, LogGamma(a))                             \
  ROW(kLogicalXor, "logical_xor", 2, kTruths, (a != 0) != (b != 0))                   \
  ROW(kBitwiseAnd, "bitwise_and", 2, kWhole, (a & b))                                 \
  ROW(kBitwiseOr, "bitwise_or", 2, kWhole, a | b)                                     \
  ROW(kBitwiseXor, "bitwise_xor", 2, kWhole, a ^ b)                                   \
  ROW(kInvert, "invert", 1, kWhole, ~a)                                               \
  ROW(kLeftShift, "left_shift", 2, kWhole, LeftShift(a, b))                           \
  ROW(kRightShift, "right_shift", 2, kWhole, RightShift(a, b))                        \
  ROW(kGcd, "gcd", 2, kWhole, Gcd(a, b))                                              \
  ROW(kLcm, "lcm", 2, kWhole, Lcm(a, b))

#define TILEWISE_FUNCTIONS(ROW) TILEWISE_COMMON_FUNCTIONS(ROW) TILEWISE_RARE_FUNCTIONS(ROW)

namespace tilewise {

// The arguments that a function takes, after they are promoted to one type.
enum class Domain {
  kAll,           // bool is computed as int64
  kNumbers,       // all but bool
  kReal,          // as kAll, without the complex types
  kFloating,      // bool and int64 become float64; complex64 is computed as complex128
  kRealFloating,  // the same without the complex types
  kPowers,        // bool becomes int64; complex64 is computed as complex128
  kRealNumbers,   // the same without the complex types
  kWhole,         // int64, which bool becomes
  kComplex,
  kTruths,  // all become bool
};

// Whether a formula is compiled for the type.
constexpr bool Computes(Domain domain, ScalarType type) {
  if (domain == Domain::kTruths || type == ScalarType::kBool) {
    return domain == Domain::kTruths && type == ScalarType::kBool;
  }
  if (type == ScalarType::kInt64) {
    return domain != Domain::kFloating && domain != Domain::kRealFloating &&
           domain != Domain::kComplex;
  }
  if (!IsComplex(type)) return domain != Domain::kWhole && domain != Domain::kComplex;
  return domain == Domain::kAll || domain == Domain::kNumbers || domain == Domain::kComplex ||
         (type == ScalarType::kComplex128 &&
          (domain == Domain::kFloating || domain == Domain::kPowers));
}

#define TILEWISE_ROW(constant, ...) constant,
enum class Function : uint8_t { TILEWISE_FUNCTIONS(TILEWISE_ROW) };
#undef TILEWISE_ROW

constexpr bool IsRare(Function function) {
  return function > Function::kWhere && function != kConvert;
}

struct Signature {
  std::string_view name;
  int arity;
  Domain domain;
};

#define TILEWISE_ROW(constant, name, arity, domain, ...) {name, arity, Domain::domain},
inline constexpr Signature kSignatures[] = {TILEWISE_FUNCTIONS(TILEWISE_ROW)};
#undef TILEWISE_ROW

namespace element {

// A type for each row, in namespace `rows`, whose `Of` is the formula.
#define TILEWISE_ROW(constant, name, arity, domain, ...)                  \
  struct constant {                                                       \
    static constexpr bool kRare = IsRare(Function::constant);             \
    static constexpr int kArity = arity;                                  \
    static constexpr Domain kDomain = Domain::domain;                     \
    template <typename E>                                                 \
    TILEWISE_EVERYWHERE static auto Of(E a, [[maybe_unused]] E b,         \
                                       [[maybe_unused]] Bool condition) { \
      return __VA_ARGS__;                                                 \
    }                                                                     \
  };
namespace rows {
TILEWISE_FUNCTIONS(TILEWISE_ROW)
}  // namespace rows
#undef TILEWISE_ROW

template <typename Row, typename E>
inline constexpr bool kComputes = Computes(Row::kDomain, kTypeOf<E>);

// A row's formula, with a truth value as it is stored.
template <typename Row, typename E>
TILEWISE_EVERYWHERE auto Apply(E a, E b, Bool condition) {
  const auto result = Row::Of(a, b, condition);
  if constexpr (std::is_same_v<decltype(result), const bool>) {
    return static_cast<Bool>(result);
  } else {
    return result;
  }
}

template <typename Row, typename E>
using ResultOf = decltype(Apply<Row>(E{}, E{}, 0));

// Calls `visit.operator()<Row, E>()` for a function and a type that it computes in.
template <typename Visitor>
void DispatchRow(Function function, ScalarType type, Visitor visit) {
  DispatchStored(type, [&]<Stored T>() {
#define TILEWISE_ROW(constant, ...)                                                         \
  if constexpr (kComputes<rows::constant, Of<T>>) {                                         \
    if (function == Function::constant) visit.template operator()<rows::constant, Of<T>>(); \
  }
    TILEWISE_FUNCTIONS(TILEWISE_ROW)
#undef TILEWISE_ROW
  });
}

}  // namespace element
}  // namespace tilewise
