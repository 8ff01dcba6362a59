// The distributed matrix product.
#pragma once

#include "absl/status/status.h"
#include "core/product/layered_grid.h"
#include "worker/linalg/context.h"

namespace tilewise {

// C = α·A·B + β·C, for any layouts and windows. Collective. β = 0 never reads C, and α = 0 never
// reads A or B. C overlaps neither.
absl::Status Gemm(Context& ctx, Stationary stationary, Index panel_width, Coefficient alpha,
                  const Operand& a, const Operand& b, Coefficient beta, const DistView& c);

// The same on a grid of its own, each of whose layers computes one summand (2.5-D). No size is 0.
absl::Status LayeredGemm(Context& ctx, const LayeredAxes& axes, Coefficient alpha, const Operand& a,
                         const Operand& b, Coefficient beta, const DistView& c);

// The same, by the strategy that ChooseGemmStrategy picks.
absl::Status Gemm(Context& ctx, Coefficient alpha, const Operand& a, const Operand& b,
                  Coefficient beta, const DistView& c);

}  // namespace tilewise
