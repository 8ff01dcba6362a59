// Positive definite systems A·X = B, for any layouts and windows. Collective.
//
// These are agreed errors: NaN or infinity in what is read, a bad pivot, a scaled condition number
// above 1/rcond, and a solution that overflows. An `rcond` of 0 skips the estimate.
#pragma once

#include "absl/status/status.h"
#include "worker/linalg/context.h"
#include "worker/linalg/factor/structure.h"

namespace tilewise {

absl::Status SolvePositiveDefinite(Context& ctx, const HermitianOperand& a, const Operand& b,
                                   double rcond, const DistView& x);

// A = L·Lᴴ. An L with anything but zeros above its diagonal is an agreed error too.
absl::Status SolveWithCholesky(Context& ctx, const Operand& l, const Operand& b, double rcond,
                               const DistView& x);

}  // namespace tilewise
