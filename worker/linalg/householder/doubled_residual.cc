#include "worker/linalg/householder/doubled_residual.h"

#include <algorithm>

#include "core/householder/least_squares_layouts.h"
#include "core/status_macros.h"
#include "worker/device/accuracy_kernels.h"
#include "worker/linalg/transfer.h"

namespace tilewise {
namespace {

void DoubledProduct(Stream& stream, Op op, ConstView a, ConstView x, View terms) {
  if (a.empty()) return stream.Fill(0, terms);
  stream.accuracy().DoubledProduct(op, a, x, terms);
}

// A packed matrix as one with `cols` columns.
View Reshaped(View view, Index cols) {
  return View::Packed(view.data, view.type, {view.shape().elements() / cols, cols});
}

// A reduction between ranks would round, so all ranks' terms are gathered, beside C and Y, and
// summed as the product of that matrix with their weights.
absl::Status SubtractPanel(Context& ctx, const DoubledTerms& layout, Op op, const ConstDistView& a,
                           const ConstDistView& x, double alpha, const ConstDistView& y,
                           const DistView& c) {
  Stream& stream = ctx.stream();
  const Shape shape = c.shape();
  ASSIGN_OR_RETURN(const Scratch factor, ctx.Allocate(c.type(), layout.factor));
  ASSIGN_OR_RETURN(const Scratch terms, ctx.Allocate(c.type(), layout.terms));
  ASSIGN_OR_RETURN(const Scratch gathered, ctx.Allocate(c.type(), layout.gathered));
  ASSIGN_OR_RETURN(const Scratch sum, ctx.Allocate(c.type(), layout.sum));
  const auto blocks = [&](const Scratch& matrix, Index first, Index count = 1) {
    return matrix.view().Sub({0, first * shape.cols, shape.rows, count * shape.cols});
  };
  const Index count = layout.gathered.cols.size / shape.cols;
  ASSIGN_OR_RETURN(const Scratch weights, ctx.Allocate(c.type(), Shape{count, 1}));
  stream.Fill(-1, weights.local());
  stream.Fill(1, weights.local().Rows(0, 1));
  stream.Fill(-alpha, weights.local().Rows(1, 1));

  RETURN_IF_ERROR(Redistribute(ctx, x, factor.view()));
  DoubledProduct(stream, op, a.local, factor.local(), terms.local());
  RETURN_IF_ERROR(Redistribute(ctx, c, blocks(gathered, 0)));
  if (alpha == 0) {
    stream.Fill(0, blocks(gathered, 1).local);
  } else {
    RETURN_IF_ERROR(Redistribute(ctx, y, blocks(gathered, 1)));
  }
  RETURN_IF_ERROR(Redistribute(ctx, terms.view(), blocks(gathered, 2, count - 2)));
  DoubledProduct(stream, Op::kNone, Reshaped(gathered.local(), count), weights.local(),
                 Reshaped(sum.local(), 2));
  return Redistribute(ctx, blocks(sum, 0), c);
}

}  // namespace

absl::Status DoubledResidual(Context& ctx, Op op, const ConstDistView& a, const ConstDistView& x,
                             double alpha, const ConstDistView& y, const DistView& c) {
  const Index cols = c.shape().cols;
  for (Index first = 0; first < cols; first += DoubledTerms::kMaxWidth) {
    const Index width = std::min(DoubledTerms::kMaxWidth, cols - first);
    const auto panel = [&](const auto& matrix) {
      return matrix.Sub({0, first, matrix.shape().rows, width});
    };
    RETURN_IF_ERROR(ctx.Checkpoint(static_cast<double>(first) / static_cast<double>(cols)));
    const DoubledTerms layout(a.distribution.After(op), panel(c).distribution);
    RETURN_IF_ERROR(SubtractPanel(ctx, layout, op, a, panel(x), alpha, panel(y), panel(c)));
  }
  return ctx.stream().status();
}

}  // namespace tilewise
