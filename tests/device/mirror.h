// A matrix on the device beside the values that it should hold.
#pragma once

#include <limits>
#include <vector>

#include "gtest/gtest.h"
#include "worker/device/device.h"

namespace tilewise {

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr Coefficient kPoison{kNan, kNan};
inline constexpr Op kOps[] = {Op::kNone, Op::kTranspose, Op::kAdjoint};

// Starts with seeded multiples of 1/4, whose small sums and products are exact in every type. The
// `padding` rows under each column are checked too, so a kernel that strays is caught.
class Mirror {
 public:
  Mirror(Device& device, ScalarType type, Shape shape, Index padding = 3);

  // The expected element.
  Coefficient& operator()(Index row, Index col) { return values_[row + col * ld_]; }
  // That of op(matrix).
  Coefficient At(Op op, Index row, Index col);
  void Set(Coefficient value);

  // Copies the expected values to the device.
  View Upload();
  // Whether the device holds them. NaN matches only NaN.
  testing::AssertionResult Matches(double tolerance = 0);

 private:
  View Host(std::vector<Coefficient>& values) const;

  Device& device_;
  const ScalarType type_;
  const Shape shape_;
  const Index ld_;
  std::vector<Coefficient> values_;
  Buffer buffer_;
};

// Real types use a coefficient's real part.
inline Coefficient For(ScalarType type, Coefficient value) {
  return IsComplex(type) ? value : value.real();
}

// factor·x, where a factor of 0 hides NaN.
inline Coefficient Term(Coefficient factor, Coefficient x) {
  return factor == 0.0 ? 0 : factor * x;
}

}  // namespace tilewise
