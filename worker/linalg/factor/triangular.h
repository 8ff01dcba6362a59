// Distributed products and solves with a triangular matrix, for any layouts and windows.
// Collective. B does not overlap the triangle.
#pragma once

#include "absl/status/status.h"
#include "core/factor/triangular_choice.h"
#include "worker/linalg/context.h"

namespace tilewise {

// One triangle of a square operand, after its op. The values in the other do not matter, nor do
// those on a unit diagonal.
struct TriangularOperand {
  Operand matrix;
  Uplo uplo = Uplo::kUpper;
  Diag diag = Diag::kNonUnit;
};

enum class TriangularAction { kMultiply, kSolve };

// B = A·B or B·A, or the same with A⁻¹. The strategy's cost is not used.
absl::Status ApplyTriangle(Context& ctx, const TriangularStrategy& strategy,
                           TriangularAction action, Side side, const TriangularOperand& a,
                           const DistView& b);

// B = A·B or B·A, by the strategy that ChooseTriangularStrategy picks.
absl::Status Trmm(Context& ctx, Side side, const TriangularOperand& a, const DistView& b);

// B = A⁻¹·B or B·A⁻¹, likewise. As in BLAS, nothing checks that A is regular: see condition.h.
absl::Status Trsm(Context& ctx, Side side, const TriangularOperand& a, const DistView& b);

// B = A⁻ᴴ·B or B·A⁻ᴴ, whatever A's op.
absl::Status TrsmAdjoint(Context& ctx, Side side, const TriangularOperand& a, const DistView& b);

}  // namespace tilewise
