// Where singular value decompositions keep their matrices, and what they cost. Pure.
#pragma once

#include <cstdint>

#include "core/gemm_strategy.h"

namespace tilewise {

// The order of the largest square that one rank decomposes. That takes minutes, in one LAPACK call.
inline constexpr Index kMaxSvdOrder = 8192;
inline constexpr int kMaxPowerIterations = 1000;

// A matrix that is not wide, as it is dealt for its QR factorization.
Distribution FactoredLayout(const PoolShape& pool, Shape shape);

// A matrix that rank 0 holds alone.
Distribution OnFirstRank(const PoolShape& pool, Shape shape);

// The outputs. The vectors are left empty if they are not wanted.
struct SvdLayouts {
  Distribution s;
  Distribution u;
  Distribution vh;
};

// `a` is the distribution after its op, and the sketch has `width` columns.
Cost SvdCost(const PoolShape& pool, const Distribution& a, const SvdLayouts& outputs);
Cost TruncatedSvdCost(const PoolShape& pool, const Distribution& a, Index width,
                      int power_iterations, const SvdLayouts& outputs);

// The elements that rank 0 keeps in host memory for a square of this order.
Index SvdHostElements(Index order);

// With a multiply-add as 2.
double SvdFlops(Shape a, bool vectors);
double TruncatedSvdFlops(Shape a, Index rank, Index width, int power_iterations);

}  // namespace tilewise
