#include "worker/linalg/arrays/reduce.h"

#include <algorithm>

#include "core/arrays/passes.h"
#include "core/status_macros.h"
#include "worker/linalg/arrays/pass.h"
#include "worker/linalg/panel_stream.h"
#include "worker/linalg/transfer.h"

namespace tilewise {
namespace {

// The measure of partial results that gives the whole one. The norm of norms is the norm.
Measure Merging(Measure measure) {
  return measure == Measure::kDot || measure == Measure::kMagnitudes ? Measure::kSum : measure;
}

Lines Others(Lines lines) { return lines == Lines::kRows ? Lines::kColumns : Lines::kRows; }

template <typename Byte>
BasicView<Byte> AsColumn(BasicView<Byte> packed) {
  return BasicView<Byte>::Packed(packed.data, packed.type, {packed.rows * packed.cols, 1});
}

// On this rank, into the column `to`. Long lines are cut into slices, whose results are merged.
absl::Status LinesHere(Context& ctx, LineReduction how, ConstView a, ConstView b, View to) {
  if (to.empty()) return absl::OkStatus();
  if (how.lines == Lines::kRows && a.rows == 1 && a.packed() && b.packed()) {
    how.lines = Lines::kColumns;
    a = AsColumn(a);
    b = AsColumn(b);
  }
  const bool adjacent = how.lines == Lines::kColumns;
  const Index slices = Slices(to.rows, adjacent ? a.rows : a.cols, adjacent, ctx.pool().device);
  if (slices == 1) {
    ctx.stream().arrays().Reduce(how, a, b, to);
    return ctx.stream().status();
  }
  ASSIGN_OR_RETURN(const Scratch partial, ctx.Allocate(Doubled(to.type), Shape{to.rows, slices}));
  ctx.stream().arrays().Reduce({how.measure, how.lines}, a, b, partial.local());
  return LinesHere(ctx, {Merging(how.measure), Lines::kRows, how.divisor}, partial.local(), {}, to);
}

// On this rank, into one element.
absl::Status AllHere(Context& ctx, Measure measure, double divisor, ConstView a, ConstView b,
                     View to) {
  if (a.empty() || (a.packed() && b.packed())) {
    return LinesHere(ctx, {measure, Lines::kColumns, divisor}, AsColumn(a), AsColumn(b), to);
  }
  const Lines lines = a.rows >= a.cols ? Lines::kColumns : Lines::kRows;
  ASSIGN_OR_RETURN(const Scratch partial,
                   ctx.Allocate(Doubled(to.type), Shape{std::min(a.rows, a.cols), 1}));
  RETURN_IF_ERROR(LinesHere(ctx, {measure, lines}, a, b, partial.local()));
  return AllHere(ctx, Merging(measure), divisor, partial.local(), {}, to);
}

// Σ conj(x)·y, for the local parts op(x) and op(y) of two panels; its conjugate if x's op is
// kAdjoint.
absl::Status DotHere(Context& ctx, const Panel& x, const Panel& y, View to) {
  if (x.op == y.op) return AllHere(ctx, Measure::kDot, 1, x.local, y.local, to);
  ASSIGN_OR_RETURN(const Scratch turned, ctx.Allocate(x.local.type, x.local.shape()));
  Strided from = Strided::Of(y.local, y.op);
  if (x.op != Op::kNone) from = from.Transposed();
  if (x.op == Op::kAdjoint) from.conjugate = !from.conjugate;
  ctx.stream().arrays().Evaluate({}, from, {}, turned.local());
  return AllHere(ctx, Measure::kDot, 1, x.local, turned.local(), to);
}

}  // namespace

absl::Status ReduceParts(Context& ctx, Measure measure, double divisor, const Distribution& parts,
                         ConstView mine, const DistView& to) {
  const Axis rows{parts.rows.parts(), 1, parts.rows.spread, parts.grid()};
  const Axis cols{parts.cols.parts(), 1, parts.cols.spread, parts.grid()};
  if (rows.size * cols.size == 1) return AllHere(ctx, measure, divisor, mine, {}, to.local);
  const ScalarType type = Doubled(to.type());
  ASSIGN_OR_RETURN(const Scratch total, ctx.Allocate(type, Distribution{rows, cols}));
  ASSIGN_OR_RETURN(const Scratch totals,
                   ctx.Allocate(type, Distribution{rows.Replicated(), cols.Replicated()}));
  RETURN_IF_ERROR(AllHere(ctx, measure, 1, mine, {}, total.local()));
  RETURN_IF_ERROR(Redistribute(ctx, total.view(), totals.view()));
  return AllHere(ctx, Merging(measure), divisor, totals.local(), {}, to.local);
}

absl::Status ReduceAll(Context& ctx, Measure measure, double divisor, const Operand& a,
                       const DistView& to) {
  RETURN_IF_ERROR(ReduceParts(ctx, measure, divisor, a.matrix.distribution, a.matrix.local, to));
  if (a.op == Op::kAdjoint) ctx.stream().Conjugate(to.local);
  return ctx.stream().status();
}

absl::Status ReduceLines(Context& ctx, LineReduction how, const Operand& a, const DistView& to) {
  // From here on each row of `terms` is a line, and the results are a column.
  const Op turn = how.lines == Lines::kColumns ? Op::kTranspose : Op::kNone;
  const DistView results{to.distribution.After(turn), to.rank,
                         View::Packed(to.local.data, to.type(), Apply(turn, to.local.shape()))};
  const Lines stored = a.op == Op::kNone ? how.lines : Others(how.lines);
  const Operand terms{a.matrix, stored == Lines::kRows ? Op::kNone : Op::kTranspose};
  const Distribution spread = terms.distribution();

  const auto reduce_panel = [&](Rect rect) -> absl::Status {
    const Operand panel = terms.Sub({rect.row, 0, rect.rows, spread.cols.size});
    const DistView column = results.Sub(rect);
    ASSIGN_OR_RETURN(const Scratch mine,
                     ctx.Allocate(Doubled(to.type()), ColumnBeside(panel.distribution())));
    RETURN_IF_ERROR(LinesHere(ctx, {how.measure, stored}, panel.matrix.local, {}, mine.local()));
    ASSIGN_OR_RETURN(const Scratch gathered,
                     GatherParts(ctx, panel.distribution(), mine.local(), column.distribution));
    ctx.stream().arrays().Reduce({Merging(how.measure), Lines::kRows, how.divisor},
                                 gathered.local(), {}, column.local);
    return absl::OkStatus();
  };
  if (spread.cols.parts() == 1 && Aligned(ColumnBeside(spread), results.distribution)) {
    RETURN_IF_ERROR(
        LinesHere(ctx, {how.measure, stored, how.divisor}, a.matrix.local, {}, results.local));
  } else {
    RETURN_IF_ERROR(
        ForEachPanel(ctx, results.shape(), Cut::kRows, GatheredRows(spread), reduce_panel));
  }
  if (a.op == Op::kAdjoint) ctx.stream().Conjugate(results.local);
  return ctx.stream().status();
}

absl::Status LargestLine(Context& ctx, Lines lines, const Operand& a, const DistView& to) {
  if (a.shape().empty()) return ReduceAll(ctx, Measure::kLargest, 1, a, to);
  const Op turn = lines == Lines::kColumns ? Op::kTranspose : Op::kNone;
  ASSIGN_OR_RETURN(
      const Scratch sums,
      ctx.Allocate(ScalarType::kFloat64, ColumnBeside(a.distribution().After(turn)).After(turn)));
  RETURN_IF_ERROR(ReduceLines(ctx, {Measure::kMagnitudes, lines}, a, sums.view()));
  return ReduceAll(ctx, Measure::kLargest, 1, {sums.view()}, to);
}

absl::Status Vdot(Context& ctx, const Operand& a, const Operand& b, const DistView& to) {
  if (a.shape().empty()) return ReduceAll(ctx, Measure::kSum, 1, a, to);
  const auto [a_rests, pass] =
      ChooseDotStrategy(a.distribution(), b.distribution(), a.op != b.op, ctx.pool().device);
  const Operand& resting = a_rests ? a : b;
  PanelStream others(ctx, a_rests ? b : a, resting.distribution(), pass.cut, pass.panel_width);
  const Index panels = CeilDiv(Extent(a.shape(), pass.cut), pass.panel_width);
  ASSIGN_OR_RETURN(const Scratch dots, ctx.Allocate(Doubled(a.type()), Shape{panels, 1}));
  Index done = 0;
  const auto add_panel = [&](Rect rect) -> absl::Status {
    ASSIGN_OR_RETURN(const Panel other, others.Next());
    return DotHere(ctx, {rect, resting.Sub(rect).matrix.local, resting.op}, other,
                   dots.local().Rows(done++, 1));
  };
  RETURN_IF_ERROR(ForEachPanel(ctx, a.shape(), pass.cut, pass.panel_width, add_panel));
  RETURN_IF_ERROR(ReduceParts(ctx, Measure::kSum, 1, resting.distribution(), dots.local(), to));
  // Swapping the operands conjugates the sum, and so does conjugating both.
  if (a_rests == (resting.op == Op::kAdjoint)) ctx.stream().Conjugate(to.local);
  return ctx.stream().status();
}

}  // namespace tilewise
