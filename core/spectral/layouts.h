// Where singular value decompositions keep their work matrices. Pure.
#pragma once

#include <algorithm>

#include "core/householder/blocking.h"

namespace tilewise {

// A matrix that is not wide, as it is dealt for its QR factorization.
inline Distribution FactoredLayout(const PoolShape& pool, Shape shape) {
  return pool.Distribute(shape, pool.ChooseLayout(shape));
}

// A factored matrix, with its τ and its block factors.
inline Index HeldFactors(const PoolShape& pool, const Distribution& a) {
  return Held(a) + a.cols.size + BlockFactorsShape(pool, a.cols.size).elements();
}

// A matrix that rank 0 holds alone.
inline Distribution OnFirstRank(const PoolShape& pool, Shape shape) {
  const Index block = std::max<Index>({1, shape.rows, shape.cols});
  return {{shape.rows, block, Spread::kWorld, pool.grid},
          {shape.cols, block, Spread::kNone, pool.grid}};
}

}  // namespace tilewise
