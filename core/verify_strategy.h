// What the test of a result costs. Pure.
#pragma once

#include <span>

#include "core/gemm_strategy.h"

namespace tilewise {

// In float64 elements. Probes pass through `matrices`, which are distributions after their ops, and
// every rank gathers vectors of at most `gathered` entries.
Cost ProbeCost(std::span<const Distribution> matrices, Index gathered);

// One column whose rows are dealt as the matrix's are.
inline Distribution ColumnBeside(const Distribution& matrix) {
  return {matrix.rows, matrix.cols.Replicated().Sub(0, 1)};
}

}  // namespace tilewise
