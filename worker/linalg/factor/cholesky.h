// The distributed Cholesky factorization.
#pragma once

#include "absl/status/status.h"
#include "worker/linalg/context.h"

namespace tilewise {

// A = L·Lᴴ, from A's lower triangle. L is a whole matrix, and gets zeros above its diagonal. If A
// is not positive definite or not finite, the error is agreed. Collective. Costs CholeskyCost.
absl::Status Cholesky(Context& ctx, const Operand& a, const DistView& l);

}  // namespace tilewise
