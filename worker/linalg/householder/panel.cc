#include "worker/linalg/householder/panel.h"

#include <algorithm>

#include "core/householder/blocking.h"
#include "core/status_macros.h"
#include "worker/linalg/householder/block_reflector.h"
#include "worker/linalg/householder/leaf.h"
#include "worker/linalg/householder/local.h"

namespace tilewise {
namespace {

// Finished columns hold V with its zeros and ones, so that each product with it is one call. R
// waits in `r` meanwhile.
struct RecursiveQr {
  // The columns [first, first + count), from `row` down.
  BlockVectors Vectors(Index row, Index first, Index count) const {
    const DistView v = panel.Sub({row, first, panel.shape().rows - row, count});
    return {v.local.Rows(0, 0), v.local, v.distribution.rows};
  }

  View Factor(Index first, Index count) const { return t.Sub({first, first, count, count}); }

  absl::Status Leaf(Index first, Index count) {
    const DistView leaf = panel.Sub(FromDiagonal(panel.shape(), first, count));
    ASSIGN_OR_RETURN(const QrMethod used, FactorLeaf(ctx, leaf, Factor(first, count)));
    method = std::max(method, used);
    const Rect down_to_diagonal{0, first, first + count, count};
    ctx.stream().Copy(Op::kNone, panel.Sub(down_to_diagonal).local, r.Sub(down_to_diagonal).local);
    ctx.stream().Fill(0, panel.Sub({0, first, first, count}).local);
    const DistView top = TopSquare(leaf);
    CopyTrapezoid(ctx, Trapezoid::kUnitLower, top.local, top);
    return absl::OkStatus();
  }

  absl::Status Run(Index first, Index count) {
    const Index leaf_width = LeafWidth(ctx.pool(), panel.type());
    if (count <= leaf_width) return Leaf(first, count);
    const Index n1 = CeilDiv(count, 2 * leaf_width) * leaf_width;
    const Index n2 = count - n1;
    const Index second = first + n1;
    RETURN_IF_ERROR(Run(first, n1));
    const View rest = panel.Sub({first, second, panel.shape().rows - first, n2}).local;
    RETURN_IF_ERROR(ApplyBlock(ctx, Vectors(first, first, n1), Factor(first, n1),
                               {Side::kLeft, Op::kAdjoint, rest, rest}));
    RETURN_IF_ERROR(Run(second, n2));

    // T₁₂ = −T₁·(V₁ᴴ·V₂)·T₂
    ASSIGN_OR_RETURN(const Scratch storage, ctx.Allocate(t.type, Shape{n1, 2 * n2}));
    const View inner = storage.local().Cols(0, n2);
    const View partial = storage.local().Cols(n2, n2);
    RETURN_IF_ERROR(
        InnerProducts(ctx, Vectors(second, first, n1), Vectors(second, second, n2), inner));
    LapackKernels& lapack = ctx.stream().lapack();
    lapack.MultiplyUpper(Side::kLeft, Op::kNone, -1, Factor(first, n1), inner, partial);
    lapack.MultiplyUpper(Side::kRight, Op::kNone, 1, Factor(second, n2), partial,
                         t.Sub({first, second, n1, n2}));
    return ctx.stream().status();
  }

  Context& ctx;
  DistView panel;
  View t;
  DistView r;
  QrMethod method = QrMethod::kCholeskyQr;
};

}  // namespace

absl::StatusOr<QrMethod> FactorPanel(Context& ctx, const DistView& panel, View t) {
  if (t.cols <= LeafWidth(ctx.pool(), panel.type())) return FactorLeaf(ctx, panel, t);
  const DistView top = TopSquare(panel);
  ASSIGN_OR_RETURN(const Scratch r, ctx.Allocate(top.type(), top.distribution));
  RecursiveQr recursion{ctx, panel, t, r.view()};
  RETURN_IF_ERROR(recursion.Run(0, t.cols));
  CopyTrapezoid(ctx, Trapezoid::kUpperOnly, r.local(), top);
  return recursion.method;
}

}  // namespace tilewise
