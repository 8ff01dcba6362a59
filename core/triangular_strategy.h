// Chooses how a distributed triangular product or solve runs, and bounds what it costs. Pure.
#pragma once

#include "core/gemm_strategy.h"

namespace tilewise {

struct TriangularStrategy {
  // kB: panels of the triangle travel to B. kA: the triangle stays and sums travel, as suits few
  // right-hand sides.
  Stationary stationary = Stationary::kB;
  Index panel_width = 1;
  Cost cost;
};

// `a` is the distribution of the triangle after its op.
TriangularStrategy ChooseTriangularStrategy(Side side, const Distribution& a, const Distribution& b,
                                            bool gpu);

// The cost of a strategy that the caller has chosen.
Cost TriangularCost(Side side, const Distribution& a, const Distribution& b, Stationary stationary,
                    Index panel_width);

// The cost of moving a whole matrix at once, or of summing so many copies of it into `to`.
Cost TransferCost(const Distribution& from, const Distribution& to, int summands = 1);

// The cost of two phases, one after the other.
constexpr Cost InSequence(Cost first, Cost second) {
  return {first.received + second.received, std::max(first.workspace, second.workspace)};
}

// The cost of `inner` while so many more elements are held.
constexpr Cost Holding(Index elements, Cost inner) {
  return {inner.received, inner.workspace + elements};
}

// The condition estimate iterates on kProbes vectors at once, for so many steps with the triangle
// and with its inverse.
inline constexpr Index kProbes = 4;
inline constexpr Index kProductSteps = 3;
inline constexpr Index kInverseSteps = 4;

// Into how many slices the kernels cut a sum of `length` terms, if there are `sums` such sums.
Index SliceCount(Index length, Index sums);

// These also cover their float64 vectors, whatever the matrix's type.
Cost ColumnNormsCost(const Distribution& a);
inline constexpr Cost kFiniteCheckCost{0, 2};
Cost ConditionCost(const Distribution& upper, bool gpu);

}  // namespace tilewise
