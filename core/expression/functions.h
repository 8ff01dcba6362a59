// The element-wise functions. The planner and every device read this one table.
#pragma once

#include <string_view>

#include "core/expression/element_math.h"
#include "core/expression/program.h"

// ROW(constant, NumPy's name, arguments, Domain, formula of `a`, `b` and `condition`).
// The formula's C++ type is the result's type. A row without a name is the compiler's own.
#define TILEWISE_FUNCTIONS(ROW)                                    \
  ROW(kAdd, "add", 2, kAll, a + b)                                 \
  ROW(kSubtract, "subtract", 2, kNumbers, a - b)                   \
  ROW(kMultiply, "multiply", 2, kAll, (a * b))                     \
  ROW(kScale, "", 2, kComplex, Scaled(a.re, b))                    \
  ROW(kDivide, "divide", 2, kFloating, a / b)                      \
  ROW(kNegative, "negative", 1, kNumbers, -a)                      \
  ROW(kConjugate, "conjugate", 1, kAll, Conj(a))                   \
  ROW(kReal, "real", 1, kAll, RealPart(a))                         \
  ROW(kImag, "imag", 1, kAll, ImagPart(a))                         \
  ROW(kAbsolute, "absolute", 1, kAll, Abs(a))                      \
  ROW(kSquare, "square", 1, kAll, (a * a))                         \
  ROW(kSqrt, "sqrt", 1, kFloating, Sqrt(a))                        \
  ROW(kExp, "exp", 1, kFloating, Exp(a))                           \
  ROW(kLog, "log", 1, kFloating, Log(a))                           \
  ROW(kLogistic, "logistic", 1, kFloating, Logistic(a))            \
  ROW(kMaximum, "maximum", 2, kOrdered, a > b || IsNan(a) ? a : b) \
  ROW(kMinimum, "minimum", 2, kOrdered, a < b || IsNan(a) ? a : b) \
  ROW(kEqual, "equal", 2, kAll, a == b)                            \
  ROW(kNotEqual, "not_equal", 2, kAll, !(a == b))                  \
  ROW(kLess, "less", 2, kOrdered, a < b)                           \
  ROW(kLessEqual, "less_equal", 2, kOrdered, a <= b)               \
  ROW(kGreater, "greater", 2, kOrdered, a > b)                     \
  ROW(kGreaterEqual, "greater_equal", 2, kOrdered, a >= b)         \
  ROW(kLogicalAnd, "logical_and", 2, kTruths, a != 0 && b != 0)    \
  ROW(kLogicalOr, "logical_or", 2, kTruths, a != 0 || b != 0)      \
  ROW(kLogicalNot, "logical_not", 1, kTruths, a == 0)              \
  ROW(kIsNan, "isnan", 1, kAll, IsNan(a))                          \
  ROW(kWhere, "where", 3, kAll, condition != 0 ? a : b)

namespace tilewise {

// The arguments that a function takes, after they are promoted to one type.
enum class Domain {
  kAll,       // bool is computed as int64
  kNumbers,   // all but bool
  kOrdered,   // all but the complex types
  kFloating,  // bool and int64 become float64; complex64 is computed as complex128
  kComplex,
  kTruths,  // all become bool
};

// Whether a formula is compiled for the type.
constexpr bool Computes(Domain domain, ScalarType type) {
  if (domain == Domain::kTruths || type == ScalarType::kBool) {
    return domain == Domain::kTruths && type == ScalarType::kBool;
  }
  if (domain == Domain::kFloating) return IsFloating(type) && type != ScalarType::kComplex64;
  if (domain == Domain::kComplex) return IsComplex(type);
  return domain != Domain::kOrdered || !IsComplex(type);
}

#define TILEWISE_ROW(constant, ...) constant,
enum class Function : uint8_t { TILEWISE_FUNCTIONS(TILEWISE_ROW) };
#undef TILEWISE_ROW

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
