#include "worker/linalg/panel_pairs.h"

#include "core/status_macros.h"

namespace tilewise {

absl::Status ForEachPanelPair(Context& ctx, const Operand& a, const Operand& b,
                              const Distribution& c, Index width, PanelPairVisitor visit) {
  return ForEachPanelPair(ctx, a, b, c, a.distribution().cols.Replicated(), width, visit);
}

absl::Status ForEachPanelPair(Context& ctx, const Operand& a, const Operand& b,
                              const Distribution& c, const Axis& k, Index width,
                              PanelPairVisitor visit) {
  PanelStream left(ctx, a, {c.rows, k}, Cut::kCols, width);
  PanelStream right(ctx, b, {k, c.cols}, Cut::kRows, width);
  RETURN_IF_ERROR(left.Prefetch());
  RETURN_IF_ERROR(right.Prefetch());
  while (!left.done()) {
    RETURN_IF_ERROR(ctx.Checkpoint(left.progress()));
    ASSIGN_OR_RETURN(const Panel a_k, left.Next());
    ASSIGN_OR_RETURN(const Panel b_k, right.Next());
    visit(a_k, b_k);
  }
  return ctx.stream().status();
}

std::vector<Rect> Windows(Shape shape, Shape each) {
  std::vector<Rect> windows;
  for (Index col = 0; col < shape.cols; col += each.cols) {
    for (Index row = 0; row < shape.rows; row += each.rows) {
      windows.push_back(Intersect({row, col, each.rows, each.cols}, Whole(shape)));
    }
  }
  return windows;
}

}  // namespace tilewise
