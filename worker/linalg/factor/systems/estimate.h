// Estimates a square matrix's condition number with any of its factorizations.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "worker/linalg/context.h"

namespace tilewise {

// B = A⁻¹·B, or A⁻ᴴ·B with Op::kAdjoint. Collective.
using Divider = absl::FunctionRef<absl::Status(Op op, const DistView& b)>;

// In the 2-norm, and equal on all ranks. A's entries are at most about 1, and its factors have no
// zero pivot. Collective.
absl::StatusOr<double> EstimateCondition(Context& ctx, const ConstDistView& a, Divider divide);

}  // namespace tilewise
