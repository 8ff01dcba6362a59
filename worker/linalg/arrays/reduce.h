// Sums, products, norms and extremes, found in double precision or in int64. Collective.
//
// Every rank that holds a result merges the same partial results in the same order, and so gets the
// same bits. `to` is a whole matrix. Positions are counted along a line, or row after row.
#pragma once

#include "absl/status/status.h"
#include "worker/linalg/arrays/pass.h"

namespace tilewise {

// The 1×1 `to` = the measure of all terms, over `divisor`.
absl::Status ReduceAll(Context& ctx, Measure measure, double divisor, const Computed& terms,
                       const DistView& to);

// The sum of any terms, which are equal on ranks that hold the same part of `parts`.
absl::Status SumParts(Context& ctx, const Distribution& parts, ConstView mine, const DistView& to);

// `to` is a row for Lines::kColumns, and a column for Lines::kRows.
absl::Status ReduceLines(Context& ctx, LineReduction how, const Computed& terms,
                         const DistView& to);

// The largest sum of a line. Of magnitudes, that is the 1-norm or the ∞-norm.
absl::Status LargestLineSum(Context& ctx, Lines lines, const Computed& terms, const DistView& to);

}  // namespace tilewise
