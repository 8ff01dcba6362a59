// The four element types, as run-time tags and as C++ types.
#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>

namespace tilewise {

enum class ScalarType { kFloat32, kFloat64, kComplex64, kComplex128 };

inline constexpr ScalarType kScalarTypes[] = {ScalarType::kFloat32, ScalarType::kFloat64,
                                              ScalarType::kComplex64, ScalarType::kComplex128};

// A factor such as α or β, wide enough for every type. Real types use its real part.
using Coefficient = std::complex<double>;

template <typename T>
concept Scalar = std::same_as<T, float> || std::same_as<T, double> ||
                 std::same_as<T, std::complex<float>> || std::same_as<T, std::complex<double>>;

template <Scalar T>
using Real = decltype(std::real(T{}));

template <Scalar T>
inline constexpr bool kIsComplex = !std::is_same_v<T, Real<T>>;

template <Scalar T>
inline constexpr ScalarType kScalarTypeOf =
    std::is_same_v<Real<T>, float>
        ? (kIsComplex<T> ? ScalarType::kComplex64 : ScalarType::kFloat32)
        : (kIsComplex<T> ? ScalarType::kComplex128 : ScalarType::kFloat64);

// Calls `visit.operator()<T>()` with the C++ type of `type`: Dispatch(type, []<Scalar T>() {...}).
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
  }
  __builtin_unreachable();
}

constexpr int64_t SizeOf(ScalarType type) {
  return Dispatch(type, []<Scalar T>() { return int64_t{sizeof(T)}; });
}

constexpr bool IsComplex(ScalarType type) {
  return Dispatch(type, []<Scalar T>() { return kIsComplex<T>; });
}

constexpr ScalarType RealType(ScalarType type) {
  return Dispatch(type, []<Scalar T>() { return kScalarTypeOf<Real<T>>; });
}

// The gap between 1 and the next number of the type.
constexpr double Epsilon(ScalarType type) {
  return Dispatch(type, []<Scalar T>() { return double{std::numeric_limits<Real<T>>::epsilon()}; });
}

// NumPy's name for the type.
constexpr std::string_view Name(ScalarType type) {
  constexpr std::string_view kNames[] = {"float32", "float64", "complex64", "complex128"};
  return kNames[static_cast<int>(type)];
}

// The narrowest type that holds both, as in NumPy.
constexpr ScalarType Promote(ScalarType a, ScalarType b) {
  const bool wide = RealType(a) == ScalarType::kFloat64 || RealType(b) == ScalarType::kFloat64;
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
