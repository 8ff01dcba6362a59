#include "worker/linalg/householder/apply_q.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "core/householder/blocking.h"
#include "core/status_macros.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/householder/local.h"
#include "worker/linalg/householder/reflector_panel.h"
#include "worker/linalg/panel_pairs.h"
#include "worker/linalg/window_buffers.h"

namespace tilewise {
namespace {

// Visits each panel of the reflectors, with its rows dealt as `rows` says, while the next travels.
// `blocking` is the shape of the block factors. With `buffers`, the vectors are in host memory.
absl::Status ForEachPanel(Context& ctx, const Operand& vectors, Shape blocking, bool forward,
                          absl::FunctionRef<Axis(Rect)> rows,
                          absl::FunctionRef<absl::Status(Rect, const BlockVectors&)> visit,
                          WindowBuffers* buffers = nullptr,
                          std::optional<Index> band = std::nullopt) {
  const auto [width, k] = blocking;
  if (k == 0) return absl::OkStatus();
  const Index panels = CeilDiv(k, width);
  const auto rect = [&](Index turn) {
    const Index first = (forward ? turn : panels - 1 - turn) * width;
    return FromDiagonal(vectors.shape(), first, std::min(width, k - first), band);
  };
  const auto start = [&](Index turn) {
    const Operand panel = buffers ? Operand{buffers->Next(), vectors.op} : vectors.Sub(rect(turn));
    return ReflectorPanel::Start(ctx, panel, rows(rect(turn)));
  };
  if (buffers) buffers->Start(vectors.Sub(rect(0)).matrix);
  std::optional<ReflectorPanel> next;
  for (Index turn = 0; turn < panels; ++turn) {
    if (!next) {
      ASSIGN_OR_RETURN(next, start(turn));
    }
    RETURN_IF_ERROR(ctx.Checkpoint(static_cast<double>(turn) / static_cast<double>(panels)));
    RETURN_IF_ERROR(next->Finish());
    const ReflectorPanel current = *std::exchange(next, std::nullopt);
    if (turn + 1 < panels && buffers) {
      buffers->Start(vectors.Sub(rect(turn + 1)).matrix);
    } else if (turn + 1 < panels) {
      ASSIGN_OR_RETURN(next, start(turn + 1));
    }
    RETURN_IF_ERROR(visit(rect(turn), current.vectors()));
  }
  return ctx.stream().status();
}

template <typename AnyView>
AnyView FactorOf(AnyView block_factors, Rect panel) {
  return block_factors.Sub({0, panel.col, panel.cols, panel.cols});
}

// `source` is dealt as `target` is, and may be the same. The first block moves what it acts on,
// which `zero_beside_tail` describes.
absl::Status ApplyBlocks(Context& ctx, const Reflectors& q, Side side, Op op, ConstDistView source,
                         const DistView& target, bool zero_beside_tail = false,
                         WindowBuffers* buffers = nullptr) {
  if (target.shape().empty()) return absl::OkStatus();
  const bool left = side == Side::kLeft;
  const Cut cut = left ? Cut::kRows : Cut::kCols;
  const Axis& acted_on = left ? target.distribution.rows : target.distribution.cols;
  return ForEachPanel(
      ctx, q.vectors, q.block_factors.shape(), /*forward=*/left == (op == Op::kAdjoint),
      [&](Rect panel) { return acted_on.Sub(panel.row, panel.rows); },
      [&](Rect panel, const BlockVectors& v) {
        const Rect kept = PanelRect(target.shape(), cut, 0, panel.row);
        const Rect changed = PanelRect(target.shape(), cut, panel.row, panel.rows);
        const ConstDistView from = std::exchange(source, target);
        ctx.stream().Copy(Op::kNone, from.Sub(kept).local, target.Sub(kept).local);
        return ApplyBlock(ctx, v, FactorOf(q.block_factors, panel),
                          {side, op, from.Sub(changed).local, target.Sub(changed).local,
                           std::exchange(zero_beside_tail, false)});
      },
      buffers);
}

}  // namespace

absl::Status BuildBlockFactors(Context& ctx, const Operand& vectors, ConstView tau,
                               View block_factors, View squares) {
  ctx.stream().Fill(0, block_factors);
  return ForEachPanel(
      ctx, vectors, block_factors.shape(), /*forward=*/true,
      [&](Rect panel) {
        const Distribution stored = vectors.distribution().Sub(panel);
        return stored.cols.parts() == 1 ? stored.rows : SharedRows(stored);
      },
      [&](Rect panel, const BlockVectors& v) -> absl::Status {
        ASSIGN_OR_RETURN(const Scratch gram, ctx.Allocate(tau.type, Shape{panel.cols, panel.cols}));
        RETURN_IF_ERROR(InnerProducts(ctx, v, v, gram.local()));
        ctx.stream().Copy(Op::kNone, DiagonalOf(gram.local()), squares.Cols(panel.col, panel.cols));
        ctx.stream().lapack().BuildBlockFactor(tau.Rows(panel.col, panel.cols), gram.local(),
                                               FactorOf(block_factors, panel));
        return absl::OkStatus();
      });
}

absl::Status ApplyQ(Context& ctx, const Reflectors& q, Side side, Op op, const DistView& c) {
  return ApplyBlocks(ctx, q, side, op, c, c);
}

absl::Status ApplyQ(Context& ctx, const Reflectors& q, Side side, Op op, const Operand& c,
                    const DistView& product) {
  if (c.op == Op::kNone && Aligned(c.distribution(), product.distribution) &&
      !q.block_factors.empty()) {
    return ApplyBlocks(ctx, q, side, op, c.matrix, product);
  }
  RETURN_IF_ERROR(Copy(ctx, c, product));
  return ApplyQ(ctx, q, side, op, product);
}

absl::Status StreamedApplyQ(Context& ctx, const Reflectors& q, Side side, Op op, const Operand& c,
                            const DistView& product, Shape window) {
  const bool in_place = c.op == Op::kNone && Aligned(c.distribution(), product.distribution);
  if (!in_place) RETURN_IF_ERROR(Copy(ctx, c, product));
  const ConstDistView source = in_place ? c.matrix : product;
  const std::vector<Rect> rects = Windows(product.shape(), window);
  ASSIGN_OR_RETURN(
      WindowBuffers windows,
      WindowBuffers::Open(ctx, c.type(), source.Sub(rects[0]).local.shape().elements()));
  ASSIGN_OR_RETURN(
      WindowBuffers panels,
      WindowBuffers::Open(
          ctx, c.type(), LargestPanel(q.vectors.distribution(), Cut::kCols, q.block_factors.rows)));
  windows.Start(source.Sub(rects[0]));
  for (Index index = 0; index < std::ssize(rects); ++index) {
    ctx.BeginPart(index, std::ssize(rects));
    const DistView part = windows.Next();
    if (index + 1 < std::ssize(rects)) windows.Start(source.Sub(rects[index + 1]));
    RETURN_IF_ERROR(ApplyBlocks(ctx, q, side, op, part, part, /*zero_beside_tail=*/false, &panels));
    windows.Return(product.Sub(rects[index]));
  }
  return windows.Finish();
}

absl::Status ExpandByQ(Context& ctx, const Reflectors& q, Side side, const DistView& c) {
  const Op op = side == Side::kLeft ? Op::kNone : Op::kAdjoint;
  return ApplyBlocks(ctx, q, side, op, c, c, /*zero_beside_tail=*/true);
}

// Q·I, backward. A block then finds its own columns still those of I, and does not change earlier
// ones.
absl::Status FormQ(Context& ctx, const Reflectors& q, const DistView& columns,
                   std::optional<Index> band) {
  const DistView top = TopSquare(columns);
  ctx.stream().Fill(0, columns.local);
  CopyTrapezoid(ctx, Trapezoid::kUnitLower, top.local, top);
  return ForEachPanel(
      ctx, q.vectors, q.block_factors.shape(), /*forward=*/false,
      [&](Rect panel) { return columns.distribution.rows.Sub(panel.row, panel.rows); },
      [&](Rect panel, const BlockVectors& v) -> absl::Status {
        const ConstView t = FactorOf(q.block_factors, panel);
        const Index end = panel.col + panel.cols;
        const View own = columns.Sub(panel).local;
        const View later =
            columns.Sub({panel.row, end, panel.rows, columns.shape().cols - end}).local;
        RETURN_IF_ERROR(
            ApplyBlock(ctx, v, t, {Side::kLeft, Op::kNone, own, own, /*zero_beside_tail=*/true}));
        return ApplyBlock(ctx, v, t, {Side::kLeft, Op::kNone, later, later});
      },
      /*buffers=*/nullptr, band);
}

}  // namespace tilewise
