#include "tests/householder/oracle.h"

#include <cblas.h>

#include <algorithm>
#include <cmath>
#include <complex>

#include "absl/log/check.h"

#define LAPACK_COMPLEX_CUSTOM
#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
#include <lapacke.h>

namespace tilewise::oracle {
namespace {

Coefficient* Data(Dense& matrix) { return matrix.view().as<Coefficient>(); }

}  // namespace

Dense Product(const Dense& a, const Dense& b) {
  CHECK_EQ(a.shape().cols, b.shape().rows);
  Dense c(Shape{a.shape().rows, b.shape().cols});
  const Coefficient one = 1;
  cblas_zgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, c.shape().rows, c.shape().cols,
              a.shape().cols, &one, a.view().data, a.view().ld, b.view().data, b.view().ld, &one,
              Data(c), c.view().ld);
  return c;
}

Dense Identity(Shape shape) {
  Dense identity(shape);
  for (Index i = 0; i < std::min(shape.rows, shape.cols); ++i) identity(i, i) = 1;
  return identity;
}

Dense UpperTriangle(Dense a) {
  for (Index j = 0; j < a.shape().cols; ++j) {
    for (Index i = j + 1; i < a.shape().rows; ++i) a(i, j) = 0;
  }
  return a;
}

Dense WithCondition(Shape shape, ScalarType type, double condition, uint64_t seed) {
  const Index k = std::min(shape.rows, shape.cols);
  const auto orthonormal = [&](Index rows) {
    return Unmqr(Geqrf(Dense::Random({rows, k}, type, seed++)), Side::kLeft, Op::kNone,
                 Identity({rows, k}));
  };
  Dense values(Shape{k, k});
  for (Index i = 0; i < k; ++i) {
    values(i, i) = std::pow(condition, -static_cast<double>(i) / std::max<double>(1, k - 1));
  }
  const Dense right = Product(values, orthonormal(shape.cols).After(Op::kAdjoint));
  return Product(orthonormal(shape.rows), right);
}

Householder Geqrf(Dense a) {
  const auto [m, n] = a.shape();
  Dense tau(Shape{std::min(m, n), 1});
  if (!a.shape().empty())
    CHECK_EQ(LAPACKE_zgeqrf(LAPACK_COL_MAJOR, m, n, Data(a), m, Data(tau)), 0);
  return {a, tau};
}

Dense Unmqr(Householder q, Side side, Op op, Dense c) {
  const auto [m, n] = c.shape();
  const Index k = q.tau.shape().rows;
  if (k == 0 || c.shape().empty()) return c;
  CHECK_EQ(
      LAPACKE_zunmqr(LAPACK_COL_MAJOR, side == Side::kLeft ? 'L' : 'R', op == Op::kNone ? 'N' : 'C',
                     m, n, k, Data(q.vectors), q.vectors.view().ld, Data(q.tau), Data(c), m),
      0);
  return c;
}

double ColumnResidual(const Dense& actual, const Dense& expected, ScalarType type) {
  if (actual.shape() != expected.shape()) return INFINITY;
  double worst = 0;
  for (Index j = 0; j < expected.shape().cols; ++j) {
    const Rect column{0, j, expected.shape().rows, 1};
    const Dense wanted = expected.Sub(column);
    worst = std::max(worst, Residual(actual.Sub(column), wanted, type, wanted.Norm()));
  }
  return worst;
}

}  // namespace tilewise::oracle
