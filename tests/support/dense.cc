#include "tests/support/dense.h"

#include <cmath>
#include <limits>
#include <random>

#include "core/host/host_copy.h"

namespace tilewise {

Dense::Dense(std::initializer_list<std::initializer_list<Coefficient>> rows)
    : Dense(Shape{std::ssize(rows), std::ssize(*rows.begin())}) {
  for (Index i = 0; i < shape_.rows; ++i) {
    for (Index j = 0; j < shape_.cols; ++j) (*this)(i, j) = rows.begin()[i].begin()[j];
  }
}

Dense Dense::Random(Shape shape, ScalarType type, uint64_t seed) {
  std::mt19937_64 engine(seed);
  const auto draw = [&] {
    const double value = std::uniform_real_distribution(-1.0, 1.0)(engine);
    return RealType(type) == ScalarType::kFloat32 ? std::round(value * 0x1p23) / 0x1p23 : value;
  };
  Dense matrix(shape);
  for (Coefficient& value : matrix.values_) value = {draw(), IsComplex(type) ? draw() : 0};
  return matrix;
}

Dense Dense::Sub(Rect rect) const {
  Dense part(rect.shape());
  HostCopy(Op::kNone, view().Sub(rect), part.view());
  return part;
}

Dense Dense::After(Op op) const {
  Dense turned(Apply(op, shape_));
  HostCopy(op, view(), turned.view());
  return turned;
}

double Dense::Norm() const {
  long double sum = 0;  // its range holds the square of any double
  for (const Coefficient value : values_) sum += std::norm(std::complex<long double>(value));
  return static_cast<double>(std::sqrt(sum));
}

Dense operator*(const Dense& a, const Dense& b) {
  Dense product(Shape{a.shape().rows, b.shape().cols});
  for (Index j = 0; j < b.shape().cols; ++j) {
    for (Index k = 0; k < a.shape().cols; ++k) {
      for (Index i = 0; i < a.shape().rows; ++i) product(i, j) += a(i, k) * b(k, j);
    }
  }
  return product;
}

Dense operator*(Coefficient alpha, Dense a) {
  for (Index j = 0; j < a.shape().cols; ++j) {
    for (Index i = 0; i < a.shape().rows; ++i) a(i, j) *= alpha;
  }
  return a;
}

Dense operator+(Dense a, const Dense& b) {
  for (Index j = 0; j < a.shape().cols; ++j) {
    for (Index i = 0; i < a.shape().rows; ++i) a(i, j) += b(i, j);
  }
  return a;
}

Dense operator-(const Dense& a, const Dense& b) { return a + Coefficient(-1) * b; }

double Residual(const Dense& actual, const Dense& expected, ScalarType type, double scale) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (actual.shape() != expected.shape()) return kInfinity;
  const double error = (actual - expected).Norm();
  if (error == 0) return 0;
  const double ratio = error / scale / Epsilon(type);
  return std::isnan(ratio) ? kInfinity : ratio;
}

}  // namespace tilewise
