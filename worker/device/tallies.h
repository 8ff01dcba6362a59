// Running values of each Measure, in double precision, for the kernels of every backend.
#pragma once

#include <cmath>
#include <type_traits>

#include "core/expression/careful_sums.h"
#include "worker/device/element_math.h"

namespace tilewise::element {

// Its kNorm may overflow or underflow when E has double precision.
template <Measure kMeasure, typename E>
struct Tally {
  static constexpr bool kPairs = kMeasure == Measure::kDot;
  using Value =
      std::conditional_t<(kPairs || kMeasure == Measure::kSum) && !kIsReal<E>, Wide, double>;

  TILEWISE_EVERYWHERE void Add(E a, [[maybe_unused]] E b) {
    const auto x = In<double>(a);
    if constexpr (kMeasure == Measure::kSum) {
      Merge({x});
    } else if constexpr (kPairs) {
      Merge({Conj(x) * In<double>(b)});
    } else if constexpr (kMeasure != Measure::kNorm) {
      Merge({Abs(x)});
    } else if constexpr (kIsReal<E>) {
      Merge({x * x});
    } else {
      Merge({x.re * x.re + x.im * x.im});
    }
  }

  TILEWISE_EVERYWHERE void Merge(Tally other) {
    if constexpr (kMeasure == Measure::kLargest) {
      const double larger = other.value > value ? other.value : value;
      value = std::isnan(other.value) ? other.value : larger;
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

// Whether the measure needs a CarefulNorm to stay in range.
template <Measure kMeasure, Scalar T>
inline constexpr bool kNeedsCare = kMeasure == Measure::kNorm && std::is_same_v<Real<T>, double>;

template <typename E>
struct CarefulNorm {
  static constexpr bool kPairs = false;

  TILEWISE_EVERYWHERE void Add(E a, E) {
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

// Divides results and rounds them into a matrix of either precision.
class Results {
 public:
  Results(View to, double divisor)
      : data_(to.data),
        ld_(to.ld),
        divisor_(divisor),
        single_(RealType(to.type) == ScalarType::kFloat32) {}

  template <typename Value>
  TILEWISE_EVERYWHERE void Set(Index line, Index slice, Value value) const {
    if (divisor_ != 1) value = value / divisor_;
    if (single_) {
      static_cast<decltype(In<float>(value))*>(data_)[line + slice * ld_] = In<float>(value);
    } else {
      static_cast<Value*>(data_)[line + slice * ld_] = value;
    }
  }

 private:
  void* data_;
  Index ld_;
  double divisor_;
  bool single_;
};

// Calls `visit.operator()<measure>()`.
template <typename Visitor>
void DispatchMeasure(Measure measure, Visitor&& visit) {
  switch (measure) {
    case Measure::kSum:
      return visit.template operator()<Measure::kSum>();
    case Measure::kDot:
      return visit.template operator()<Measure::kDot>();
    case Measure::kMagnitudes:
      return visit.template operator()<Measure::kMagnitudes>();
    case Measure::kNorm:
      return visit.template operator()<Measure::kNorm>();
    case Measure::kLargest:
      return visit.template operator()<Measure::kLargest>();
  }
}

}  // namespace tilewise::element
