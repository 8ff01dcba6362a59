// How QR and the products with its Q are blocked, and what they cost. Pure.
#pragma once

#include "core/distribution.h"
#include "core/gemm_strategy.h"

namespace tilewise {

// w×k, for k reflectors in panels of w.
Shape BlockFactorsShape(const PoolShape& pool, Index k);

// No cost counts the operands, τ or the block factors. `vectors` is the m×k matrix of reflectors
// after its op.
Cost QrCost(const PoolShape& pool, const Distribution& a);
Cost BlockFactorsCost(const PoolShape& pool, const Distribution& vectors);
Cost ApplyQCost(const PoolShape& pool, const Distribution& vectors, Side side,
                const Distribution& c);

// LAPACK's counts, with a multiply-add as 2.
double QrFlops(Shape a);
// `count` is the number of vectors that Q acts on: C's columns from the left, its rows otherwise.
double ApplyQFlops(Shape vectors, Index count);

}  // namespace tilewise
