// The product of a matrix with its own adjoint or transpose.
#pragma once

#include "absl/status/status.h"
#include "core/product/gram_choice.h"
#include "worker/linalg/context.h"

namespace tilewise {

// C = α·A·B, where A and B are one matrix, not empty, and exactly one has an op. C is a whole
// matrix. It comes out exactly symmetric, or α times an exactly Hermitian one. Collective.
absl::Status Gram(Context& ctx, GramMethod method, Index panel_width, Coefficient alpha,
                  const Operand& a, const Operand& b, const DistView& c);

}  // namespace tilewise
