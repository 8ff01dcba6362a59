// The element types, as run-time tags and as C++ types.
#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>

namespace tilewise {

// Linear algebra takes the first four. The others are only stored, copied and used in expressions.
enum class ScalarType { kFloat32, kFloat64, kComplex64, kComplex128, kBool, kInt64 };

inline constexpr ScalarType kScalarTypes[] = {ScalarType::kFloat32, ScalarType::kFloat64,
                                              ScalarType::kComplex64, ScalarType::kComplex128};

inline constexpr ScalarType kStoredTypes[] = {ScalarType::kFloat32,   ScalarType::kFloat64,
                                              ScalarType::kComplex64, ScalarType::kComplex128,
                                              ScalarType::kBool,      ScalarType::kInt64};

constexpr bool IsFloating(ScalarType type) { return type < ScalarType::kBool; }

// A factor such as α or β, wide enough for every type. Real types use its real part.
using Coefficient = std::complex<double>;

template <typename T>
concept Scalar = std::same_as<T, float> || std::same_as<T, double> ||
                 std::same_as<T, std::complex<float>> || std::same_as<T, std::complex<double>>;

// A stored bool. Unlike C++'s, it may hold any byte, and all but 0 are true.
using Bool = uint8_t;

template <typename T>
concept Stored = Scalar<T> || std::same_as<T, Bool> || std::same_as<T, int64_t>;

template <Scalar T>
using Real = decltype(std::real(T{}));

template <Scalar T>
inline constexpr bool kIsComplex = !std::is_same_v<T, Real<T>>;

template <Scalar T>
inline constexpr ScalarType kScalarTypeOf =
    std::is_same_v<Real<T>, float>
        ? (kIsComplex<T> ? ScalarType::kComplex64 : ScalarType::kFloat32)
        : (kIsComplex<T> ? ScalarType::kComplex128 : ScalarType::kFloat64);

// Calls `visit.operator()<T>()` with the C++ type of a floating `type`:
// Dispatch(type, []<Scalar T>() {...}).
template <typename Visitor>
constexpr decltype(auto) Dispatch(ScalarType type, Visitor&& visit) {
  switch (type) {
    case ScalarType::kFloat32:
      return visit.template operator()<float>();
    case ScalarType::kFloat64:
      return visit.template operator()<double>();
    case ScalarType::kComplex64:
      return visit.template operator()<std::complex<float>>();
    case ScalarType::kComplex128:
      return visit.template operator()<std::complex<double>>();
    default:
      __builtin_trap();  // The planner keeps the other types from linear algebra.
  }
}

// The same for any type: DispatchStored(type, []<Stored T>() {...}).
template <typename Visitor>
constexpr decltype(auto) DispatchStored(ScalarType type, Visitor&& visit) {
  if (type == ScalarType::kBool) return visit.template operator()<Bool>();
  if (type == ScalarType::kInt64) return visit.template operator()<int64_t>();
  return Dispatch(type, visit);
}

constexpr int64_t SizeOf(ScalarType type) {
  return DispatchStored(type, []<Stored T>() { return int64_t{sizeof(T)}; });
}

constexpr bool IsComplex(ScalarType type) {
  return type == ScalarType::kComplex64 || type == ScalarType::kComplex128;
}

constexpr ScalarType RealType(ScalarType type) {
  if (!IsComplex(type)) return type;
  return type == ScalarType::kComplex64 ? ScalarType::kFloat32 : ScalarType::kFloat64;
}

// The gap between 1 and the next number of the type.
constexpr double Epsilon(ScalarType type) {
  return Dispatch(type, []<Scalar T>() { return double{std::numeric_limits<Real<T>>::epsilon()}; });
}

// NumPy's name for the type.
constexpr std::string_view Name(ScalarType type) {
  constexpr std::string_view kNames[] = {"float32",    "float64", "complex64",
                                         "complex128", "bool",    "int64"};
  return kNames[static_cast<int>(type)];
}

// The narrowest type that holds both, as in NumPy.
constexpr ScalarType Promote(ScalarType a, ScalarType b) {
  if (a == ScalarType::kBool || a == b) return b;
  if (b == ScalarType::kBool) return a;
  const bool wide = RealType(a) != ScalarType::kFloat32 || RealType(b) != ScalarType::kFloat32;
  if (IsComplex(a) || IsComplex(b)) return wide ? ScalarType::kComplex128 : ScalarType::kComplex64;
  return wide ? ScalarType::kFloat64 : ScalarType::kFloat32;
}

template <Scalar T>
constexpr T Narrow(Coefficient value) {
  if constexpr (kIsComplex<T>) {
    return T(value);
  } else {
    return static_cast<T>(value.real());
  }
}

// Unlike std::conj, keeps a real number real.
template <Scalar T>
constexpr T Conjugate(T value) {
  if constexpr (kIsComplex<T>) {
    return std::conj(value);
  } else {
    return value;
  }
}

}  // namespace tilewise
