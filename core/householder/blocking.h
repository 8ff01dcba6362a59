// The block sizes that QR and the products with its Q share with their plans, and their flops.
// Pure.
#pragma once

#include "core/cost/panels.h"

namespace tilewise {

// w×k, for k reflectors in panels of w.
Shape BlockFactorsShape(const PoolShape& pool, Index k);

// The most columns that are factored by one Cholesky QR or TSQR.
Index LeafWidth(const PoolShape& pool, ScalarType type);

// TSQR cuts a rank's rows into tiles of at least this height.
inline constexpr Index kTsqrTileRows = 512;

// How many of a rank's vectors a block of `width` reflectors updates at a time.
Index UpdateChunk(const PoolShape& pool, Index width, bool summed);

// The most single-precision products that are added up without compensation.
Index LongestPlainSum(const PoolShape& pool);

// The rows of a panel while all ranks work on it: its own if they are already dealt to all ranks,
// else one stretch for each rank.
Axis SharedRows(const Distribution& panel);

// Where the check of a factorization keeps the column that it multiplies by Q.
inline Distribution FirstColumn(const Distribution& vectors) {
  return vectors.Sub({0, 0, vectors.rows.size, 1});
}

// LAPACK's counts, with a multiply-add as 2.
double QrFlops(Shape a);
// `count` is the number of vectors that Q acts on: C's columns from the left, its rows otherwise.
double ApplyQFlops(Shape vectors, Index count);

}  // namespace tilewise
