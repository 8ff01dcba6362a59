#include "worker/linalg/copy.h"

#include "absl/functional/function_ref.h"
#include "core/status_macros.h"
#include "worker/linalg/panel_stream.h"

namespace tilewise {
namespace {

// Visits each panel of A beside the same elements of B.
absl::Status ForEachPanel(Context& ctx, const Operand& a, const DistView& b,
                          absl::FunctionRef<absl::Status(const Panel&, View)> visit) {
  if (b.shape().empty()) return absl::OkStatus();
  const CopyStrategy strategy = ChooseCopyStrategy(a.distribution(), b.distribution);
  PanelStream panels(ctx, a, b.distribution, strategy.cut, strategy.panel_width);
  while (!panels.done()) {
    ASSIGN_OR_RETURN(const Panel panel, panels.Next());
    RETURN_IF_ERROR(visit(panel, b.Sub(panel.rect).local));
  }
  return ctx.stream().status();
}

}  // namespace

absl::Status Add(Context& ctx, Coefficient alpha, const Operand& a, Coefficient beta,
                 const DistView& b) {
  if (alpha == 0.0) {
    ctx.stream().Scale(beta, b.local);
    return ctx.stream().status();
  }
  return ForEachPanel(ctx, a, b, [&](const Panel& from, View to) {
    ctx.stream().Axpby(alpha, from.op, from.local, beta, to);
    return absl::OkStatus();
  });
}

absl::Status Copy(Context& ctx, const Operand& a, const DistView& b) {
  if (a.type() == b.type() && Aligned(a.distribution(), b.distribution)) {
    ctx.stream().Copy(a.op, a.matrix.local, b.local);
    return ctx.stream().status();
  }
  return ForEachPanel(ctx, a, b, [&](const Panel& from, View to) -> absl::Status {
    if (a.type() == b.type()) {
      ctx.stream().Copy(from.op, from.local, to);
    } else if (from.op == Op::kNone) {
      ctx.stream().Convert(from.local, to);
    } else {
      ASSIGN_OR_RETURN(const Scratch turned, ctx.Allocate(a.type(), to.shape()));
      ctx.stream().Copy(from.op, from.local, turned.local());
      ctx.stream().Convert(turned.local(), to);
    }
    return absl::OkStatus();
  });
}

}  // namespace tilewise
