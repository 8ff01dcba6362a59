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

// The lower triangle of C = α·op_a(A)·op_b(A) + β·C likewise, by Stream::RankK's rules. Returns
// false, with C untouched, if it would not try emulation.
bool EmulateLowerProduct(Context& ctx, Op op_a, Op op_b, Coefficient alpha, ConstView a,
                         Coefficient beta, View c);

// From now on all of the step's large products try its arithmetic, or none does if the `typical`
// one would not gain. Otherwise a small change in the measured rates could change a result's bits.
void TreatProductsAlike(Context& ctx, ScalarType type, ProductSizes typical);

}  // namespace tilewise
