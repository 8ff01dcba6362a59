// Small serial matrices in complex128, the oracle for distributed results of every type.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "core/view.h"

namespace tilewise {

class Dense {
 public:
  Dense() = default;
  explicit Dense(Shape shape, Coefficient value = 0)
      : shape_(shape), values_(shape.elements(), value) {}
  // Row by row, as one writes a matrix.
  Dense(std::initializer_list<std::initializer_list<Coefficient>> rows);
  // Entries in [-1, 1] that `type` holds exactly.
  static Dense Random(Shape shape, ScalarType type, uint64_t seed);

  Shape shape() const { return shape_; }
  Coefficient& operator()(Index i, Index j) { return values_[i + j * shape_.rows]; }
  Coefficient operator()(Index i, Index j) const { return values_[i + j * shape_.rows]; }
  View view() { return View::Packed(values_.data(), ScalarType::kComplex128, shape_); }
  ConstView view() const {
    return ConstView::Packed(values_.data(), ScalarType::kComplex128, shape_);
  }
  Dense Sub(Rect rect) const;
  Dense After(Op op) const;
  // Frobenius; NaN if any entry is.
  double Norm() const;

  friend bool operator==(const Dense&, const Dense&) = default;

 private:
  Shape shape_;
  std::vector<Coefficient> values_;
};

Dense operator*(const Dense& a, const Dense& b);
Dense operator*(Coefficient alpha, Dense a);
Dense operator+(Dense a, const Dense& b);
Dense operator-(const Dense& a, const Dense& b);

// ‖actual − expected‖ / (ε·scale), LAPACK's test ratio. Infinite for NaN or a wrong shape.
double Residual(const Dense& actual, const Dense& expected, ScalarType type, double scale);

}  // namespace tilewise
