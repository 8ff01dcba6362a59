#include "worker/linalg/product/gram.h"

#include <algorithm>
#include <utility>

#include "core/cost/panels.h"
#include "core/status_macros.h"
#include "worker/device/factor_kernels.h"
#include "worker/linalg/panel_pairs.h"
#include "worker/linalg/product/gemm.h"
#include "worker/linalg/product/update.h"

namespace tilewise {
namespace {

// The lower triangle of C = α·Σ A[:, K]·B[K, :], one outer product for each panel K.
absl::Status ByPanels(Context& ctx, Index width, Coefficient alpha, const Operand& a,
                      const Operand& b, const DistView& c) {
  Coefficient beta = 0;
  return ForEachPanelPair(
      ctx, a, b, c.distribution, width, [&](const Panel& a_k, const Panel& b_k) {
        ApplyLowerUpdate(ctx, ctx.stream(), {alpha, a_k, b_k, std::exchange(beta, 1), c});
      });
}

// The same, with each rank's own columns of A giving one summand.
absl::Status BySum(Context& ctx, Index width, Coefficient alpha, const Operand& a, Op op_b,
                   const DistView& c) {
  const Distribution columns = ByWholeColumns(a.distribution());
  ASSIGN_OR_RETURN(const Scratch summand,
                   ctx.Allocate(c.type(), Distribution{columns.rows, columns.rows}));
  ctx.stream().Fill(0, summand.local());
  for (PanelStream panels(ctx, a, columns, Cut::kCols, width); !panels.done();) {
    RETURN_IF_ERROR(ctx.Checkpoint(panels.progress()));
    ASSIGN_OR_RETURN(const Panel mine, panels.Next());
    if (mine.local.empty()) continue;
    ApplyLowerUpdate(ctx, ctx.stream(),
                     {alpha, mine, {.local = mine.local, .op = op_b}, 1, summand.view()});
  }
  ctx.stream().Fill(0, c.local);
  ASSIGN_OR_RETURN(Transfer sum, Transfer::StartSum(ctx, summand.view(), c));
  return sum.Finish();
}

// The same by plain products. Long sums on one rank fill the device even in narrow strips, which
// leave out most of the upper triangle.
absl::Status ByPlainProducts(Context& ctx, Coefficient alpha, const Operand& a, const Operand& b,
                             const DistView& c) {
  constexpr Index kStripWidth = 256;
  constexpr Index kLeastDepth = Index{1} << 16;
  const auto [n, k] = a.shape();
  if (ctx.communicator().size() > 1 || k < kLeastDepth) return Gemm(ctx, alpha, a, b, 0, c);
  for (Index first = 0; first < n; first += kStripWidth) {
    const Index width = std::min(kStripWidth, n - first);
    ctx.BeginPart(first / kStripWidth, CeilDiv(n, kStripWidth));
    RETURN_IF_ERROR(Gemm(ctx, alpha, a.Sub({first, 0, n - first, k}), b.Sub({0, first, k, width}),
                         0, c.Sub({first, first, n - first, width})));
  }
  return absl::OkStatus();
}

// The upper triangle = op(the lower one).
absl::Status Mirror(Context& ctx, Op op, const DistView& c) {
  const Index n = c.shape().rows;
  for (Index first = 0, end = 0; first < n; first = end) {
    const Index width = PanelWidthAt(c.distribution, first, MirrorWidth(ctx.pool().device));
    end = first + width;
    ctx.stream().factors().Mirror(op, c.Sub({first, first, width, width}).local);
    const DistView right = c.Sub({first, end, width, n - end});
    const Operand below{c.Sub({end, first, n - end, width}), op};
    PanelStream panels(ctx, below, right.distribution, Cut::kRows, width);
    ASSIGN_OR_RETURN(const Panel arrived, panels.Next());
    if (!right.local.empty()) ctx.stream().Copy(op, arrived.local, right.local);
  }
  return ctx.stream().status();
}

}  // namespace

absl::Status Gram(Context& ctx, GramMethod method, Index panel_width, Coefficient alpha,
                  const Operand& a, const Operand& b, const DistView& c) {
  const Op op = a.op == Op::kNone ? b.op : a.op;
  // A Hermitian matrix times a complex number has no symmetry, so such a factor comes last.
  const Coefficient last = op == Op::kAdjoint && alpha.imag() != 0 ? std::exchange(alpha, 1) : 1;
  switch (method) {
    case GramMethod::kPanels:
      RETURN_IF_ERROR(ByPanels(ctx, panel_width, alpha, a, b, c));
      break;
    case GramMethod::kSum:
      RETURN_IF_ERROR(BySum(ctx, panel_width, alpha, a, b.op, c));
      break;
    case GramMethod::kFull:
      RETURN_IF_ERROR(ByPlainProducts(ctx, alpha, a, b, c));
      break;
  }
  RETURN_IF_ERROR(Mirror(ctx, op, c));
  if (last != 1.0) ctx.stream().Scale(last, c.local);
  return ctx.stream().status();
}

}  // namespace tilewise
