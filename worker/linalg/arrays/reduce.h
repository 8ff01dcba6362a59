// Sums and norms, accumulated in double precision. Collective.
//
// Every rank that holds a result merges the same partial results in the same order, and so gets the
// same bits. `to` is a whole matrix, of single or double precision.
#pragma once

#include "absl/status/status.h"
#include "worker/device/array_kernels.h"
#include "worker/linalg/context.h"

namespace tilewise {

// The 1×1 `to` = the measure of all of A, over `divisor`. TotalCost bounds the workspace.
absl::Status ReduceAll(Context& ctx, Measure measure, double divisor, const Operand& a,
                       const DistView& to);

// The same of any terms, which are equal on ranks that hold the same part of `parts`.
absl::Status ReduceParts(Context& ctx, Measure measure, double divisor, const Distribution& parts,
                         ConstView mine, const DistView& to);

// `to` is a row for Lines::kColumns, and a column for Lines::kRows. RowReductionCost bounds the
// workspace.
absl::Status ReduceLines(Context& ctx, LineReduction how, const Operand& a, const DistView& to);

// The largest sum of magnitudes in a line: the 1-norm or the ∞-norm.
absl::Status LargestLine(Context& ctx, Lines lines, const Operand& a, const DistView& to);

// Σ conj(aᵢⱼ)·bᵢⱼ
absl::Status Vdot(Context& ctx, const Operand& a, const Operand& b, const DistView& to);

}  // namespace tilewise
