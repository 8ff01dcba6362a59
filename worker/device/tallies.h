// Running values of each Measure, in double precision, for the kernels of every backend.
#pragma once

#include <cmath>
#include <type_traits>

#include "core/expression/careful_sums.h"
#include "core/expression/element_math.h"
#include "worker/device/array_kernels.h"

namespace tilewise::element {

// Its kNorm may overflow or underflow when E has double precision.
template <Measure kMeasure, typename E>
struct Tally {
  using Value = std::conditional_t<
      std::is_integral_v<E>, int64_t,
      std::conditional_t<kMeasure == Measure::kSum && !kIsReal<E>, Wide, double>>;

  TILEWISE_EVERYWHERE void Add(E a) {
    if constexpr (kMeasure == Measure::kSum) {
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

// A norm that stays in range.
template <typename E>
struct CarefulNorm {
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
    if constexpr (!std::is_integral_v<Value>) {
      if (divisor_ != 1) value = value / divisor_;
      if (single_) {
        static_cast<decltype(In<float>(value))*>(data_)[line + slice * ld_] = In<float>(value);
        return;
      }
    }
    static_cast<Value*>(data_)[line + slice * ld_] = value;
  }

 private:
  void* data_;
  Index ld_;
  double divisor_;
  bool single_;
};

}  // namespace tilewise::element
