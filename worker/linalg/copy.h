// Copies between distributed matrices of any layouts, in bounded workspace. Collective.
#pragma once

#include "absl/status/status.h"
#include "worker/linalg/context.h"

namespace tilewise {

// B = α·A + β·B. β = 0 never reads B, and α = 0 never reads A.
absl::Status Add(Context& ctx, Coefficient alpha, const Operand& a, Coefficient beta,
                 const DistView& b);

// B = A, converted to B's type.
absl::Status Copy(Context& ctx, const Operand& a, const DistView& b);

}  // namespace tilewise
