// Checks that the parts of a QR factorization that a caller gives belong together. Collective, for
// any layouts and windows. The errors are agreed, and INVALID_ARGUMENT.
#pragma once

#include "absl/status/status.h"
#include "worker/linalg/context.h"
#include "worker/linalg/householder/apply_q.h"

namespace tilewise::verify {

// `tau` (k×1) makes each reflector of so many rows unitary. `squares` are as BuildBlockFactors
// leaves them.
absl::Status RequireMatchingTau(Context& ctx, ConstView tau, ConstView squares, Index rows);

// `tau` is on the diagonals of the block factors, and makes the last reflector unitary. That one
// comes from all the columns that were factored, and a pass over the others would slow a product
// with few vectors.
absl::Status RequireMatchingBlockFactors(Context& ctx, const Reflectors& q, ConstView tau);

// A = Q·R to rounding, in each column by its own norm. A is not wide, and R is on top of the
// vectors.
absl::Status RequireFactorizationOf(Context& ctx, const Operand& a, const Reflectors& q);

}  // namespace tilewise::verify
