#include "worker/linalg/product/gemm.h"

#include <optional>
#include <utility>

#include "core/status_macros.h"
#include "worker/linalg/panel_pairs.h"
#include "worker/linalg/product/large_product.h"

namespace tilewise {
namespace {

// C = β·C + α·Σ A[:, K]·B[K, :], one outer product for each panel K, over a rank's part of `k`.
absl::Status StationaryC(Context& ctx, const Axis& k, Index width, Coefficient alpha,
                         const Operand& a, const Operand& b, Coefficient beta, const DistView& c) {
  return ForEachPanelPair(ctx, a, b, c.distribution, k, width,
                          [&](const Panel& a_k, const Panel& b_k) {
                            LargeProduct(ctx, a_k.op, b_k.op, alpha, a_k.local, b_k.local,
                                         std::exchange(beta, 1), c.local);
                          });
}

// With A at rest, C[:, J] += α·A·B[:, J] for each panel J of n: every rank multiplies its part of
// A, and the partial products are summed into C while the next is computed. With B at rest, the
// mirror image: C[I, :] += α·A[I, :]·B. The distributions below are written for A at rest, and
// `mirror` transposes them.
absl::Status StationaryOperand(Context& ctx, Side resting_side, Index width, Coefficient alpha,
                               const Operand& resting, const Operand& moving, const DistView& c) {
  const bool a_rests = resting_side == Side::kLeft;
  const Op mirror = a_rests ? Op::kNone : Op::kTranspose;
  const auto [m, k] = resting.distribution().After(mirror);
  const Axis n = c.distribution.After(mirror).cols.Replicated();
  const Distribution partials = Distribution{m, n}.After(mirror);
  PanelStream panels(ctx, moving, Distribution{k, n}.After(mirror),
                     a_rests ? Cut::kCols : Cut::kRows, width);
  // If k is split, the ranks' products are summands, and a second copy of A must not add its own.
  const bool summed = k.parts() > 1;
  if (summed && resting.matrix.distribution.CopyOf(ctx.rank()) > 0) alpha = 0;

  Scratch travelling;
  std::optional<Transfer> sum;
  while (!panels.done()) {
    RETURN_IF_ERROR(ctx.Checkpoint(panels.progress()));
    ASSIGN_OR_RETURN(const Panel panel, panels.Next());
    const Rect part = a_rests ? Rect{0, panel.rect.col, m.size, panel.rect.cols}
                              : Rect{panel.rect.row, 0, panel.rect.rows, m.size};
    ASSIGN_OR_RETURN(Scratch partial, ctx.Allocate(c.type(), partials.Sub(part)));
    Panel left{{}, resting.matrix.local, resting.op};
    Panel right = panel;
    if (!a_rests) std::swap(left, right);
    LargeProduct(ctx, left.op, right.op, alpha, left.local, right.local, 0, partial.local());

    if (sum) RETURN_IF_ERROR(sum->Finish());
    travelling = std::move(partial);
    ASSIGN_OR_RETURN(sum, summed ? Transfer::StartSum(ctx, travelling.view(), c.Sub(part))
                                 : Transfer::StartAdd(ctx, travelling.view(), c.Sub(part)));
  }
  return sum->Finish();
}

}  // namespace

absl::Status Gemm(Context& ctx, Stationary stationary, Index panel_width, Coefficient alpha,
                  const Operand& a, const Operand& b, Coefficient beta, const DistView& c) {
  const bool nothing_to_add = alpha == 0.0 || a.shape().empty() || b.shape().empty();
  if (nothing_to_add || stationary != Stationary::kC) ctx.stream().Scale(beta, c.local);
  if (nothing_to_add) return ctx.stream().status();
  switch (stationary) {
    case Stationary::kA:
      return StationaryOperand(ctx, Side::kLeft, panel_width, alpha, a, b, c);
    case Stationary::kB:
      return StationaryOperand(ctx, Side::kRight, panel_width, alpha, b, a, c);
    case Stationary::kC:
      return StationaryC(ctx, a.distribution().cols.Replicated(), panel_width, alpha, a, b, beta,
                         c);
  }
  __builtin_unreachable();
}

absl::Status LayeredGemm(Context& ctx, const LayeredAxes& axes, Coefficient alpha, const Operand& a,
                         const Operand& b, Coefficient beta, const DistView& c) {
  ASSIGN_OR_RETURN(const Scratch summand, ctx.Allocate(c.type(), Distribution{axes.m, axes.n}));
  RETURN_IF_ERROR(StationaryC(ctx, axes.k, axes.panel_width(), alpha, a, b, 0, summand.view()));
  ctx.stream().Scale(beta, c.local);
  for (const Rect piece : Windows(c.shape(), {axes.m.size, axes.sum_width()})) {
    ASSIGN_OR_RETURN(Transfer sum,
                     Transfer::StartSum(ctx, summand.view().Sub(piece), c.Sub(piece)));
    RETURN_IF_ERROR(sum.Finish());
  }
  return absl::OkStatus();
}

absl::Status Gemm(Context& ctx, Coefficient alpha, const Operand& a, const Operand& b,
                  Coefficient beta, const DistView& c) {
  const GemmStrategy strategy =
      ChooseGemmStrategy(a.distribution(), b.distribution(), c.distribution, ctx.pool().device);
  return Gemm(ctx, strategy.stationary, strategy.panel_width, alpha, a, b, beta, c);
}

}  // namespace tilewise
