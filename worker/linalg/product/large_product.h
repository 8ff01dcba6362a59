// A rank's own products, in the arithmetic that the step asks for.
#pragma once

#include "core/product/gemm_choice.h"
#include "worker/linalg/context.h"

namespace tilewise {

// Whether a product of these sizes would try anything but native arithmetic.
bool LeavesNative(Context& ctx, ScalarType type, ProductSizes sizes);

// C = α·op(A)·op(B) + β·C on the main stream, by Stream::Gemm's rules. It runs natively where the
// arithmetic cannot serve, and records what ran in the context. Emulation waits for the device.
void LargeProduct(Context& ctx, Op op_a, Op op_b, Coefficient alpha, ConstView a, ConstView b,
                  Coefficient beta, View c);

}  // namespace tilewise
