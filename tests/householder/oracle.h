// Test matrices, and LAPACK in complex128 as the reference for QR.
#pragma once

#include <cstdint>

#include "tests/support/dense.h"

namespace tilewise::oracle {

// Faster than Dense's own product.
Dense Product(const Dense& a, const Dense& b);
Dense Identity(Shape shape);
Dense UpperTriangle(Dense a);

// Singular values fall geometrically from 1 to 1/condition.
Dense WithCondition(Shape shape, ScalarType type, double condition, uint64_t seed);

struct Householder {
  Dense vectors;
  Dense tau;
};

Householder Geqrf(Dense a);
// op(Q)·C or C·op(Q), by unmqr.
Dense Unmqr(Householder q, Side side, Op op, Dense c);

// The largest ‖actual − expected‖ / (ε·‖expected‖) of any column.
double ColumnResidual(const Dense& actual, const Dense& expected, ScalarType type);

}  // namespace tilewise::oracle
