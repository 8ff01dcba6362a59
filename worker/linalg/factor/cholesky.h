// The distributed Cholesky factorization.
#pragma once

#include "absl/status/status.h"
#include "worker/linalg/context.h"
#include "worker/linalg/factor/structure.h"

namespace tilewise {

// A = L·Lᴴ. L is a whole matrix, and gets zeros above its diagonal. If A is not positive definite
// or not finite, the error is agreed. Collective.
absl::Status Cholesky(Context& ctx, const HermitianOperand& a, const DistView& l);

}  // namespace tilewise
