// Running values of each Measure, in double precision, for the kernels of every backend.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "core/expression/careful_sums.h"
#include "core/expression/element_math.h"
#include "worker/device/array_kernels.h"

namespace tilewise::element {

// Its kNorm may overflow or underflow when E has double precision.
template <Measure kMeasure, typename E>
struct Tally {
  static constexpr bool kOfSizes = kMeasure == Measure::kNorm || kMeasure == Measure::kLargest;
  using Value = std::conditional_t<std::is_integral_v<E>, int64_t,
                                   std::conditional_t<kOfSizes || kIsReal<E>, double, Wide>>;

  TILEWISE_EVERYWHERE static Tally Empty() {
    constexpr double kEnd = kMeasure == Measure::kMax ? -INFINITY : INFINITY;
    if constexpr (kMeasure != Measure::kMax && kMeasure != Measure::kMin) {
      return {Convert<Value>(kMeasure == Measure::kProduct ? 1.0 : 0.0)};
    } else if constexpr (std::is_integral_v<E>) {
      return {kMeasure == Measure::kMax ? INT64_MIN : INT64_MAX};
    } else {
      return {Convert<Value>(Wide{kEnd, kEnd})};
    }
  }

  TILEWISE_EVERYWHERE void Add(E a) {
    if constexpr (!kOfSizes) {
      Merge({Convert<Value>(a)});
    } else if constexpr (kMeasure == Measure::kLargest) {
      Merge({Abs(In<double>(a))});
    } else if constexpr (kIsReal<E>) {
      Merge({In<double>(a) * In<double>(a)});
    } else {
      const Wide x = In<double>(a);
      Merge({x.re * x.re + x.im * x.im});
    }
  }

  TILEWISE_EVERYWHERE void Merge(Tally other) {
    if constexpr (kMeasure == Measure::kLargest || kMeasure == Measure::kMax) {
      const Value larger = value < other.value ? other.value : value;
      value = IsNan(other.value) ? other.value : larger;
    } else if constexpr (kMeasure == Measure::kMin) {
      const Value smaller = other.value < value ? other.value : value;
      value = IsNan(other.value) ? other.value : smaller;
    } else if constexpr (kMeasure == Measure::kProduct) {
      value = value * other.value;
    } else {
      value = value + other.value;
    }
  }

  TILEWISE_EVERYWHERE Value Result() const {
    if constexpr (kMeasure == Measure::kNorm) {
      return std::sqrt(value);
    } else {
      return value;
    }
  }

  Value value;
};

// value.re · 2^value.im. A complex term is such a pair.
template <typename E>
struct Tally<Measure::kRealProduct, E> {
  using Value = Wide;

  TILEWISE_EVERYWHERE static Tally Empty() { return {{1, 0}}; }
  TILEWISE_EVERYWHERE void Add(E a) { Merge({InRange(Convert<Wide>(a))}); }
  TILEWISE_EVERYWHERE void Merge(Tally other) {
    value = InRange({value.re * other.value.re, value.im + other.value.im});
  }
  TILEWISE_EVERYWHERE double Result() const {
    return std::ldexp(value.re, static_cast<int>(std::fmin(std::fmax(value.im, -4096.0), 4096.0)));
  }

  // The product of two such fractions neither overflows nor underflows.
  TILEWISE_EVERYWHERE static Wide InRange(Wide pair) {
    const double size = std::fabs(pair.re);
    if (size > 0x1p500) return {pair.re * 0x1p-600, pair.im + 600};
    if (size < 0x1p-500) return {pair.re * 0x1p600, pair.im - 600};
    return pair;
  }

  Wide value;
};

TILEWISE_EVERYWHERE inline int64_t BitsOf(double x) {
#ifdef __CUDA_ARCH__
  return __double_as_longlong(x);
#else
  int64_t bits = 0;
  std::memcpy(&bits, &x, sizeof bits);
  return bits;
#endif
}

// The first of the best terms. A complex term has the bits of such a tally.
template <Measure kMeasure, typename E>
struct FirstBest {
  static constexpr Index kNowhere = INT64_MAX;

  TILEWISE_EVERYWHERE static FirstBest Empty() { return {INT64_MIN, kNowhere}; }

  // Better terms have higher ranks, and NaN has the highest.
  template <typename Number>
  TILEWISE_EVERYWHERE static int64_t RankOf(Number a) {
    int64_t ascending = 0;
    if constexpr (std::is_integral_v<Number>) {
      ascending = a;
    } else {
      const auto bits = BitsOf(In<double>(a) + 0.0);  // −0 becomes 0
      ascending = bits < 0 ? bits ^ INT64_MAX : bits;
    }
    return IsNan(a) ? INT64_MAX : kMeasure == Measure::kArgMax ? ascending : ~ascending;
  }

  TILEWISE_EVERYWHERE void Add(E a, [[maybe_unused]] Index at = 0) {
    if constexpr (kIsReal<E>) {
      Merge({RankOf(a), at});
    } else {
      Merge({BitsOf(a.re), BitsOf(a.im)});
    }
  }

  TILEWISE_EVERYWHERE void Merge(FirstBest other) {
    if (other.rank > rank || (other.rank == rank && other.position < position)) *this = other;
  }

  int64_t rank;
  Index position;
};

// A norm that stays in range.
template <typename E>
struct CarefulNorm {
  TILEWISE_EVERYWHERE static CarefulNorm Empty() { return {}; }

  TILEWISE_EVERYWHERE void Add(E a) {
    if constexpr (kIsReal<E>) {
      sums.Add(a);
    } else {
      sums.Add(a.re);
      sums.Add(a.im);
    }
  }

  TILEWISE_EVERYWHERE void Merge(CarefulNorm other) {
    sums.small += other.sums.small;
    sums.middle += other.sums.middle;
    sums.large += other.sums.large;
  }

  // Unlike SquareSums::Norm(), infinite for an infinite term.
  TILEWISE_EVERYWHERE double Result() const {
    const double middle = std::sqrt(sums.middle);
    if (std::isnan(middle) || sums.small + sums.large == 0) return middle;
    return sums.large > 0 ? std::hypot(middle, std::sqrt(sums.large) * SquareSums::kShift)
                          : std::hypot(middle, std::sqrt(sums.small) / SquareSums::kShift);
  }

  SquareSums sums;
};

// Whether the measure takes terms of the type.
template <Measure kMeasure, typename E>
inline constexpr bool kTallies =
    std::is_same_v<E, Bool>                                       ? false
    : kMeasure == Measure::kNorm || kMeasure == Measure::kLargest ? !std::is_integral_v<E>
    : kMeasure == Measure::kProduct                               ? !std::is_floating_point_v<E>
    : kMeasure == Measure::kRealProduct
        ? std::is_floating_point_v<E> || std::is_same_v<E, Wide>
        : !FindsPosition(kMeasure) || kTypeOf<E> != ScalarType::kComplex64;

// The tally that is right for any terms.
template <Measure kMeasure, typename E>
using TallyFor = std::conditional_t<
    FindsPosition(kMeasure), FirstBest<kMeasure, E>,
    std::conditional_t<kMeasure == Measure::kNorm && RealType(kTypeOf<E>) == ScalarType::kFloat64,
                       CarefulNorm<E>, Tally<kMeasure, E>>>;

// Calls visit.operator()<kMeasure, E>() for a measure and a type that it takes.
template <typename Visitor>
void DispatchTally(Measure measure, ScalarType type, Visitor visit) {
  DispatchStored(type, [&]<Stored T>() {
    const auto offer = [&]<Measure kMeasure>() {
      if constexpr (kTallies<kMeasure, Of<T>>) {
        if (measure == kMeasure) visit.template operator()<kMeasure, Of<T>>();
      }
    };
    [&]<int... k>(std::integer_sequence<int, k...>) {
      (offer.template operator()<static_cast<Measure>(k)>(), ...);
    }(std::make_integer_sequence<int, static_cast<int>(Measure::kArgMin) + 1>{});
  });
}

// Stores the results of tallies in a matrix, divided and rounded to its type.
class Results {
 public:
  Results(View to, const LineReduction& how)
      : data_(to.data),
        ld_(to.ld),
        divisor_(how.divisor),
        precision_(RealType(to.type)),
        pairs_(HasPairs(how.measure) && IsComplex(to.type)),
        lines_(how.lines == Lines::kRows ? how.rows : how.cols),
        terms_(how.lines == Lines::kRows ? how.cols : how.rows) {}

  template <typename AnyTally>
  TILEWISE_EVERYWHERE void Set(Index line, Index slice, const AnyTally& tally) const {
    Round(line + slice * ld_, tally.Result());
  }

  template <typename E>
  TILEWISE_EVERYWHERE void Set(Index line, Index slice,
                               const Tally<Measure::kRealProduct, E>& tally) const {
    if (pairs_) return Store(line + slice * ld_, tally.value);
    Round(line + slice * ld_, tally.Result());
  }

  // The position of a real term is still that within its local line.
  template <Measure kMeasure, typename E>
  TILEWISE_EVERYWHERE void Set(Index line, Index slice, const FirstBest<kMeasure, E>& tally) const {
    const Index position = kIsReal<E> && tally.position != FirstBest<kMeasure, E>::kNowhere
                               ? lines_(line) + terms_(tally.position)
                               : tally.position;
    if (pairs_) return Store(line + slice * ld_, Complex<int64_t>{tally.rank, position});
    Store(line + slice * ld_, position);
  }

 private:
  template <typename Value>
  TILEWISE_EVERYWHERE void Round(Index at, Value value) const {
    if constexpr (std::is_integral_v<Value>) {
      if (precision_ == ScalarType::kBool) return Store(at, Convert<Bool>(value));
    } else {
      if (divisor_ != 1) value = value / divisor_;
      if (precision_ == ScalarType::kFloat32) return Store(at, In<float>(value));
    }
    Store(at, value);
  }

  template <typename Value>
  TILEWISE_EVERYWHERE void Store(Index at, Value value) const {
    static_cast<Value*>(data_)[at] = value;
  }

  void* data_;
  Index ld_;
  double divisor_;
  ScalarType precision_;
  bool pairs_;
  Numbering lines_;
  Numbering terms_;
};

}  // namespace tilewise::element
