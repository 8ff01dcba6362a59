// Where singular value decompositions keep their work matrices. Pure.
#pragma once

#include <algorithm>

#include "core/distribution.h"

namespace tilewise {

// A matrix that is not wide, as it is dealt for its QR factorization.
inline Distribution FactoredLayout(const PoolShape& pool, Shape shape) {
  return pool.Distribute(shape, pool.ChooseLayout(shape));
}

// A matrix that rank 0 holds alone.
inline Distribution OnFirstRank(const PoolShape& pool, Shape shape) {
  const Index block = std::max<Index>({1, shape.rows, shape.cols});
  return {{shape.rows, block, Spread::kWorld, pool.grid},
          {shape.cols, block, Spread::kNone, pool.grid}};
}

}  // namespace tilewise
