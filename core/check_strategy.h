// What it costs to check that a step's operands are what it takes them for. Pure.
#pragma once

#include "core/gemm_strategy.h"

namespace tilewise {

// The search for zeros beside the diagonal goes in panels of so many columns.
inline Index ZeroSearchWidth(bool gpu) { return gpu ? 1024 : 256; }

// `a` is square. These cover their float64 values too, whatever the matrix's type.
Cost ZeroSearchCost(const Distribution& a, bool gpu);
Cost HermitianCheckCost(const Distribution& a, bool gpu);

// Of comparing block factors with their `k` reflectors.
Cost BlockFactorsCheckCost(Index k);

// Where the check of a factorization keeps the column that it multiplies by Q.
inline Distribution FirstColumn(const Distribution& vectors) {
  return vectors.Sub({0, 0, vectors.rows.size, 1});
}

// Of comparing A with Q·R. `stored` is the op of the reflectors.
Cost FactorizationCheckCost(const PoolShape& pool, const Distribution& a,
                            const Distribution& vectors, Op stored);

}  // namespace tilewise
