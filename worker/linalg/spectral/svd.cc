#include "worker/linalg/spectral/svd.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "core/householder/blocking.h"
#include "core/spectral/layouts.h"
#include "core/status_macros.h"
#include "worker/linalg/columns.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/factor/condition.h"
#include "worker/linalg/householder/apply_q.h"
#include "worker/linalg/householder/qr.h"

namespace tilewise {
namespace {

// Puts ones on the diagonal, from (first, first) on. Returns whether it is so long.
bool ContinueDiagonal(Context& ctx, Index first, const DistView& a) {
  const Index count = std::min(a.shape().rows, a.shape().cols) - first;
  if (count > 0) FillDiagonal(ctx, 1, a.Sub({first, first, count, count}));
  return count > 0;
}

// Stores the SVD of R, or of Rᴴ = V·diag(s)·Uᴴ, with zeros around its vectors.
absl::Status StoreTriangleSvd(Context& ctx, const SvdSolver& solver, const DistView& factored,
                              bool adjoint, const Triplets& triplets) {
  const bool vectors = !triplets.u.shape().empty();
  ASSIGN_OR_RETURN(const TriangleSvd found, DecomposeTriangle(ctx, solver, {factored}, vectors));
  RETURN_IF_ERROR(UploadColumn(ctx, found.s, triplets.s));
  if (!vectors) return absl::OkStatus();
  RETURN_IF_ERROR(PlaceOnTop(ctx, {(adjoint ? found.v : found.u).view()}, triplets.u));
  return PlaceOnTop(ctx, {(adjoint ? found.u : found.v).view(), Op::kAdjoint}, triplets.vh);
}

}  // namespace

// A = Q·R and R = W·diag(s)·Vᴴ give U = Q·[W; 0], or Q·diag(W, I) in full. A wide matrix is the
// mirror image.
absl::Status Svd(Context& ctx, const SvdSolver& solver, const Operand& a,
                 const Triplets& triplets) {
  const bool wide = a.shape().rows < a.shape().cols;
  const Operand source = wide ? a.Turned() : a;
  const DistView& expanded = wide ? triplets.vh : triplets.u;
  const Index k = source.shape().cols;
  if (k == 0) {
    ctx.stream().Fill(0, expanded.local);
    ContinueDiagonal(ctx, 0, expanded);
    return ctx.stream().status();
  }
  const double before = QrFlops(a.shape());
  const double after =
      ApplyQFlops(source.shape(), wide ? expanded.shape().rows : expanded.shape().cols);
  const double all = before + TriangleSvdFlops({a.type(), k, after > 0}, solver.strategy) + after;

  ASSIGN_OR_RETURN(const Scratch tall,
                   ctx.Allocate(a.type(), FactoredLayout(ctx.pool(), source.shape())));
  ASSIGN_OR_RETURN(const Scratch tau, ctx.Allocate(a.type(), Shape{k, 1}));
  ASSIGN_OR_RETURN(const Scratch t, ctx.Allocate(a.type(), BlockFactorsShape(ctx.pool(), k)));
  RETURN_IF_ERROR(ctx.Stage("QR", 0, before / all, [&]() -> absl::Status {
    RETURN_IF_ERROR(Copy(ctx, source, tall.view()));
    if (wide && a.op == Op::kTranspose) ctx.stream().Conjugate(tall.local());
    return ExplainForSvd(ctx, a, Qr(ctx, tall.view(), tau.local(), t.local()).status());
  }));
  RETURN_IF_ERROR(ctx.Stage("", before / all, 1 - after / all, [&] {
    return StoreTriangleSvd(ctx, solver, tall.view(), wide, triplets);
  }));
  if (expanded.shape().empty()) return absl::OkStatus();
  return ctx.Stage("singular vectors", 1 - after / all, 1, [&] {
    const Reflectors q{{tall.view()}, t.local()};
    const Side side = wide ? Side::kRight : Side::kLeft;
    return ContinueDiagonal(ctx, k, expanded)
               ? ApplyQ(ctx, q, side, wide ? Op::kAdjoint : Op::kNone, expanded)
               : ExpandByQ(ctx, q, side, expanded);
  });
}

absl::Status ExplainForSvd(Context& ctx, const Operand& a, const absl::Status& status) {
  if (!Context::IsAgreed(status)) return status;
  if (absl::IsOutOfRange(status)) return RequireRepresentable(ctx, INFINITY, a.type());
  if (absl::IsInvalidArgument(status)) {
    RETURN_IF_ERROR(RequireFinite(ctx, a, "A", "the SVD needs finite entries"));
  }
  return status;
}

}  // namespace tilewise
