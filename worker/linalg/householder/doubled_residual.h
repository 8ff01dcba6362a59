// Residuals that keep their leading digits however much cancels.
#pragma once

#include "absl/status/status.h"
#include "worker/linalg/context.h"

namespace tilewise {

// C = C − op(A)·X − α·Y, summed in twice the precision, also across ranks, and rounded once.
// Collective, for any layouts. `op` is kNone or kAdjoint, and α = 0 never reads Y. Costs
// DoubledResidualCost.
absl::Status DoubledResidual(Context& ctx, Op op, const ConstDistView& a, const ConstDistView& x,
                             double alpha, const ConstDistView& y, const DistView& c);

}  // namespace tilewise
