// The QR factorization of a square matrix, for when LU has lost the answer. Collective.
#pragma once

#include "core/householder/blocking.h"
#include "core/status_macros.h"
#include "worker/linalg/factor/triangular.h"
#include "worker/linalg/householder/apply_q.h"
#include "worker/linalg/householder/qr.h"

namespace tilewise {

struct SquareQr {
  // Replaces `a` with R and the reflectors.
  static absl::StatusOr<SquareQr> Factor(Context& ctx, const DistView& a) {
    const Index n = a.shape().rows;
    SquareQr qr;
    ASSIGN_OR_RETURN(qr.tau,
                     ctx.Allocate(a.type(), ctx.pool().Distribute({n, 1}, Layout::kReplicated)));
    ASSIGN_OR_RETURN(qr.block_factors, ctx.Allocate(a.type(), BlockFactorsShape(ctx.pool(), n)));
    RETURN_IF_ERROR(Qr(ctx, a, qr.tau.local(), qr.block_factors.local()).status());
    qr.q = {{a}, qr.block_factors.local()};
    return qr;
  }

  // B = A⁻¹·B, or A⁻ᴴ·B with Op::kAdjoint.
  absl::Status Divide(Context& ctx, Op op, const DistView& b) const {
    const TriangularOperand r{q.vectors, Uplo::kUpper};
    if (op == Op::kNone) {
      RETURN_IF_ERROR(ApplyQ(ctx, q, Side::kLeft, Op::kAdjoint, b));
      return Trsm(ctx, Side::kLeft, r, b);
    }
    RETURN_IF_ERROR(TrsmAdjoint(ctx, Side::kLeft, r, b));
    return ApplyQ(ctx, q, Side::kLeft, Op::kNone, b);
  }

  Scratch tau;
  Scratch block_factors;
  Reflectors q;
};

}  // namespace tilewise
