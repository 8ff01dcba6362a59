// Square linear systems A·X = B, for any layouts and windows. Collective.
//
// These are agreed errors: NaN or infinity in what is read, a bad pivot, a scaled condition number
// above 1/rcond, and a solution that overflows. An `rcond` of 0 skips the estimate.
#pragma once

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "worker/linalg/context.h"
#include "worker/linalg/factor/scaling.h"
#include "worker/linalg/factor/structure.h"

namespace tilewise {

// By Cholesky.
absl::Status SolvePositiveDefinite(Context& ctx, const HermitianOperand& a, const Operand& b,
                                   double rcond, const DistView& x);

// By LU. Also fails if refinement cannot bring the residual down to rounding. Returns the scaling
// in whose norms it measured that.
absl::StatusOr<Scaling> SolveGeneral(Context& ctx, const Operand& a, const Operand& b, double rcond,
                                     const DistView& x);

}  // namespace tilewise
