// How Cholesky, LU and the solves with them run, and what they cost. Pure.
#pragma once

#include "core/gemm_strategy.h"

namespace tilewise {

enum class Factorization { kCholesky, kLu };

// The widest panel.
Index PanelWidth(Factorization kind, bool gpu);

// The width of the panel at `first` of a whole square matrix. Unless every rank holds all of the
// matrix, a panel ends with its block, so that one rank has its diagonal.
Index PanelWidthAt(const Distribution& a, Index first, Index widest);

// Whether a rank holds all of the matrix, and so needs no other.
inline bool HeldWhole(const Distribution& a) { return a.rows.parts() * a.cols.parts() == 1; }

// Where a solve keeps its factors. Those of LU are dealt by columns, so that a panel has one owner
// and exchanges of rows never leave a rank.
Distribution FactorsOf(Factorization kind, const PoolShape& pool, const Distribution& a);

// Where the solve by LU works on its right-hand sides: with whole columns, for the same reason.
Distribution RightSidesOf(const PoolShape& pool, const Distribution& factors,
                          const Distribution& x);

// `a` and `b` are the distributions after their ops.
Cost CholeskyCost(const Distribution& a, const Distribution& l, bool gpu);
Cost SolveCost(Factorization kind, const PoolShape& pool, const Distribution& a,
               const Distribution& b, const Distribution& x, bool estimate_condition);

}  // namespace tilewise
