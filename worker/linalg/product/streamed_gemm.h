// The product of matrices that stay in host memory.
#pragma once

#include "core/product/gemm_choice.h"
#include "worker/linalg/context.h"

namespace tilewise {

// As Gemm, with no size 0. One m×n window of C at a time is on the device while windows of A and B,
// k deep, pass by. `window` is ChooseStreamedGemm's, and the strategy is that for one window.
absl::Status StreamedGemm(Context& ctx, ProductSizes window, Stationary stationary,
                          Index panel_width, Coefficient alpha, const Operand& a, const Operand& b,
                          Coefficient beta, const DistView& c);

}  // namespace tilewise
