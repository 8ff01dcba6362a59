// The distributed LU factorization with partial pivoting. Collective.
#pragma once

#include "absl/status/status.h"
#include "worker/linalg/context.h"

namespace tilewise {

// P·A = L·U, as getrf stores them.
struct LuFactors {
  // A whole square matrix whose columns are not split.
  DistView lu;
  // One float64 column, on every rank: row i was exchanged with row pivots[i].
  View pivots;
};

// Factors the matrix that `factors.lu` holds. A zero pivot stops nothing, and stays in U.
absl::Status Lu(Context& ctx, const LuFactors& factors);

// B = P·B, where B's columns are not split.
void Permute(Context& ctx, const LuFactors& factors, const DistView& b);

// B = (L·U)⁻¹·B, or (L·U)⁻ᴴ·B with Op::kAdjoint.
absl::Status Substitute(Context& ctx, const LuFactors& factors, Op op, const DistView& b);

}  // namespace tilewise
