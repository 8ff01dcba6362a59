// The product whose bits depend on neither the pool nor the device.
#pragma once

#include "worker/linalg/context.h"

namespace tilewise {

// C = α·P + β·C, where P is A·B summed exactly and rounded once. If the context's precision has
// bits, each row of A and column of B is first rounded to so many. Collective. NaN, infinity and
// too wide a range of exponents are agreed errors. β = 0 never reads C, and α = 0 never reads A or
// B.
absl::Status ExactProduct(Context& ctx, Index panel_width, Coefficient alpha, const Operand& a,
                          const Operand& b, Coefficient beta, const DistView& c);

}  // namespace tilewise
