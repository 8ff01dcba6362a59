// Estimates a square matrix's condition number from its LU factors.
#pragma once

#include "absl/status/statusor.h"
#include "worker/linalg/factor/lu.h"

namespace tilewise {

// In the 2-norm, and equal on all ranks. A's entries are at most about 1, and U has no zero pivot.
// Collective.
absl::StatusOr<double> EstimateCondition(Context& ctx, const ConstDistView& a,
                                         const LuFactors& factors);

}  // namespace tilewise
