#include "worker/linalg/arrays/reduce.h"

#include <algorithm>
#include <optional>

#include "core/status_macros.h"
#include "worker/linalg/arrays/positions.h"
#include "worker/linalg/transfer.h"

// Partial results are merged by the measure that made them: the norm of norms is the norm.
namespace tilewise {
namespace {

ScalarType PartialType(Measure measure, ScalarType result) {
  return HasPairs(measure) ? ScalarType::kComplex128 : Doubled(result);
}

// `how` along other lines, for results that are still to be merged.
LineReduction Partial(LineReduction how, Lines lines) {
  return {how.measure, lines, 1, how.rows, how.cols};
}

// On this rank, into the column `to`. Long lines are cut into slices, whose results are merged.
absl::Status LinesHere(Context& ctx, const LineReduction& how, const Elements& terms, View to) {
  if (to.empty()) return absl::OkStatus();
  const bool adjacent = how.lines == Lines::kColumns;
  if (to.rows == 1 ? !adjacent : terms.transposed()) {
    return LinesHere(ctx, how.Transposed(), terms.Transposed(), to);
  }
  const Index length = adjacent ? terms.shape.rows : terms.shape.cols;
  const Index slices = Slices(to.rows, length, adjacent, ctx.pool().device);
  if (slices == 1) {
    ctx.stream().arrays().Reduce(how, terms, to);
    return ctx.stream().status();
  }
  ASSIGN_OR_RETURN(const Scratch partial,
                   ctx.Allocate(PartialType(how.measure, to.type), Shape{to.rows, slices}));
  ctx.stream().arrays().Reduce(Partial(how, how.lines), terms, partial.local());
  return LinesHere(ctx, {how.measure, Lines::kRows, how.divisor}, Elements::Of(partial.local()),
                   to);
}

// On this rank, into one element. `how.lines` does not matter.
absl::Status AllHere(Context& ctx, LineReduction how, const Elements& terms, View to) {
  if (terms.transposed()) return AllHere(ctx, how.Transposed(), terms.Transposed(), to);
  const auto [rows, cols] = terms.shape;
  const bool numbered = FindsPosition(how.measure) && !IsComplex(terms.program->type());
  if (const std::optional<Elements> column = terms.AsColumn(); column && (!numbered || cols == 1)) {
    how.lines = Lines::kColumns;
    return LinesHere(ctx, how, *column, to);
  }
  ASSIGN_OR_RETURN(const Scratch partial,
                   ctx.Allocate(PartialType(how.measure, to.type), Shape{std::min(rows, cols), 1}));
  RETURN_IF_ERROR(LinesHere(ctx, Partial(how, rows >= cols ? Lines::kColumns : Lines::kRows), terms,
                            partial.local()));
  return AllHere(ctx, how, Elements::Of(partial.local()), to);
}

// Reduces the terms that meet on this rank: each of its lines, or without `lines` all of them.
absl::Status ReduceHere(Context& ctx, Measure measure, std::optional<Lines> lines, double divisor,
                        const Computed& terms, const Distribution& over, View to) {
  LineReduction how{measure, lines.value_or(Lines::kColumns)};
  if (FindsPosition(measure)) {
    const Positions positions = PositionsOf(over, Whole(over.shape()), ctx.rank());
    how.rows = {positions.rows, 0, !lines ? over.cols.size : lines == Lines::kColumns ? 1 : 0};
    how.cols = {positions.cols, 0, lines == Lines::kColumns ? 0 : 1};
  }
  const auto reduce = [&](double by, Rect mine, const Elements& elements, View results) {
    how.divisor = by;
    how.rows.first = mine.row;
    how.cols.first = mine.col;
    return lines ? LinesHere(ctx, how, elements, results) : AllHere(ctx, how, elements, results);
  };
  const CopyStrategy pass = ChoosePass(terms.PassOperands(), over, ctx.pool().device);
  const Index panels = PanelCount(pass, over.shape());
  if (panels == 0) {
    return reduce(divisor, {}, {&terms.program, over.LocalShape(ctx.rank()), terms.operands.size()},
                  to);
  }
  if (panels == 1 || lines == (pass.cut == Cut::kRows ? Lines::kRows : Lines::kColumns)) {
    return ForEachPanel(ctx, terms, over, pass, [&](Rect mine, const Elements& elements) {
      return reduce(divisor, mine, elements,
                    !lines                  ? to
                    : lines == Lines::kRows ? to.Rows(mine.row, mine.rows)
                                            : to.Rows(mine.col, mine.cols));
    });
  }
  ASSIGN_OR_RETURN(const Scratch partial,
                   ctx.Allocate(PartialType(measure, to.type), Shape{to.rows, panels}));
  Index done = 0;
  RETURN_IF_ERROR(ForEachPanel(ctx, terms, over, pass, [&](Rect mine, const Elements& elements) {
    return reduce(1, mine, elements, partial.local().Cols(done++, 1));
  }));
  return LinesHere(ctx, {measure, Lines::kRows, divisor}, Elements::Of(partial.local()), to);
}

// Merges the totals of the parts. `reduce(divisor, total)` finds this rank's.
absl::Status MergeParts(Context& ctx, Measure measure, double divisor, const Distribution& parts,
                        absl::FunctionRef<absl::Status(double, View)> reduce, const DistView& to) {
  const Axis rows{parts.rows.parts(), 1, parts.rows.spread, parts.grid()};
  const Axis cols{parts.cols.parts(), 1, parts.cols.spread, parts.grid()};
  if (rows.size * cols.size == 1) return reduce(divisor, to.local);
  const ScalarType type = PartialType(measure, to.type());
  ASSIGN_OR_RETURN(const Scratch total, ctx.Allocate(type, Distribution{rows, cols}));
  ASSIGN_OR_RETURN(const Scratch totals,
                   ctx.Allocate(type, Distribution{rows.Replicated(), cols.Replicated()}));
  RETURN_IF_ERROR(reduce(1, total.local()));
  RETURN_IF_ERROR(Redistribute(ctx, total.view(), totals.view()));
  return AllHere(ctx, {.measure = measure, .divisor = divisor}, Elements::Of(totals.local()),
                 to.local);
}

Distribution MeetingPlaceOf(Context& ctx, const Computed& terms) {
  return MeetingPlace(terms.PassOperands(), terms.shape(), ctx.pool());
}

}  // namespace

absl::Status ReduceAll(Context& ctx, Measure measure, double divisor, const Computed& terms,
                       const DistView& to) {
  const Distribution over = MeetingPlaceOf(ctx, terms);
  const auto reduce = [&](double by, View total) {
    // A rank that does not hold the result still passes its operands on.
    total.rows = total.empty() ? 0 : 1;
    return ReduceHere(ctx, measure, std::nullopt, by, terms, over, total);
  };
  return MergeParts(ctx, measure, divisor, over, reduce, to);
}

absl::Status SumParts(Context& ctx, const Distribution& parts, ConstView mine, const DistView& to) {
  const auto reduce = [&](double by, View total) {
    return AllHere(ctx, {.measure = Measure::kSum, .divisor = by}, Elements::Of(mine), total);
  };
  return MergeParts(ctx, Measure::kSum, 1, parts, reduce, to);
}

absl::Status ReduceLines(Context& ctx, LineReduction how, const Computed& terms,
                         const DistView& to) {
  // Each row of `spread` is a line, and the results are a column.
  const Op turn = how.lines == Lines::kColumns ? Op::kTranspose : Op::kNone;
  const Distribution over = MeetingPlaceOf(ctx, terms);
  const Distribution spread = over.After(turn);
  const DistView results{to.distribution.After(turn), to.rank,
                         View::Packed(to.local.data, to.type(), Apply(turn, to.local.shape()))};
  if (spread.cols.parts() == 1 && Aligned(ColumnBeside(spread), results.distribution)) {
    return ReduceHere(ctx, how.measure, how.lines, how.divisor, terms, over, results.local);
  }
  ASSIGN_OR_RETURN(const Scratch mine,
                   ctx.Allocate(PartialType(how.measure, to.type()), ColumnBeside(spread)));
  RETURN_IF_ERROR(ReduceHere(ctx, how.measure, how.lines, 1, terms, over, mine.local()));
  const auto merge = [&](Rect rect) -> absl::Status {
    const DistView column = results.Sub(rect);
    ASSIGN_OR_RETURN(const Scratch gathered,
                     GatherParts(ctx, spread.Sub({rect.row, 0, rect.rows, spread.cols.size}),
                                 mine.view().Sub(rect).local, column.distribution));
    ctx.stream().arrays().Reduce({how.measure, Lines::kRows, how.divisor},
                                 Elements::Of(gathered.local()), column.local);
    return absl::OkStatus();
  };
  return ForEachPanel(ctx, results.shape(), Cut::kRows, GatheredRows(spread), merge);
}

absl::Status LargestLineSum(Context& ctx, Lines lines, const Computed& terms, const DistView& to) {
  if (terms.shape().empty()) return ReduceAll(ctx, Measure::kLargest, 1, terms, to);
  const Op turn = lines == Lines::kColumns ? Op::kTranspose : Op::kNone;
  const ScalarType type = ScalarType::kFloat64;
  ASSIGN_OR_RETURN(
      const Scratch sums,
      ctx.Allocate(type, ColumnBeside(MeetingPlaceOf(ctx, terms).After(turn)).After(turn)));
  RETURN_IF_ERROR(ReduceLines(ctx, {Measure::kSum, lines}, terms, sums.view()));
  const Operand operand{sums.view()};
  return ReduceAll(ctx, Measure::kLargest, 1, {Program::Converting(type, type), {&operand, 1}}, to);
}

}  // namespace tilewise
