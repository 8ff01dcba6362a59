#include "worker/linalg/indexing/take_put.h"

#include "core/expression/expression.h"
#include "core/indexing/sort_bytes.h"
#include "core/status_macros.h"
#include "worker/linalg/arrays/elementwise.h"
#include "worker/linalg/copy.h"

namespace tilewise::indexing {
namespace {

Index WidthOf(Shape lines, Cut cut) { return cut == Cut::kRows ? lines.cols : lines.rows; }

absl::Status UpdateWindow(Context& ctx, const Operand& values, bool accumulate,
                          const DistView& to) {
  const ScalarType type = to.type();
  if (!accumulate) return Evaluate(ctx, {Program::Converting(type, type), {&values, 1}}, to);
  Expression sum;
  ASSIGN_OR_RETURN(const Expression::Value value,
                   sum.Call("add", {sum.Operand(0, type), sum.Operand(1, type)}));
  const Operand operands[] = {{to}, values};
  return Evaluate(ctx, {sum.Compile(sum.Convert(value, type)), operands}, to);
}

absl::Status Scatter(Context& ctx, const Strided& values, const Chosen& chosen, bool accumulate,
                     View to) {
  if (chosen.shape().empty()) return absl::OkStatus();
  const auto bytes = [&](const Selection& selection, bool sorted) {
    return sorted ? ScatterBytes(selection.count, ctx.pool().device) : 0;
  };
  ASSIGN_OR_RETURN(
      const Scratch work,
      AllocateBytes(ctx, bytes(chosen.rows, chosen.rows.list || chosen.pointwise) +
                             bytes(chosen.cols, chosen.cols.list && !chosen.pointwise)));
  ctx.stream().indexing().Scatter(values, chosen, accumulate, to, work.local());
  return absl::OkStatus();
}

// a[picks] = values, or += if `accumulate`.
absl::Status Update(Context& ctx, const Picks& picks, const Lists& lists, const Operand& values,
                    bool accumulate, const DistView& a) {
  if (picks.shape().empty()) return absl::OkStatus();
  if (const auto window = picks.window()) {
    return UpdateWindow(ctx, values, accumulate, a.Sub(*window));
  }
  if (const auto passes = SplitPicks(a.distribution, picks)) {
    ASSIGN_OR_RETURN(const Scratch middle, ctx.Allocate(a.type(), passes->middle));
    if (!accumulate) {
      RETURN_IF_ERROR(Take(ctx, {a}, passes->outer, lists, middle.view()));
    } else if (IsFloating(a.type())) {
      ctx.stream().Fill({-0.0, -0.0}, middle.local());  // adding +0 would change −0
    } else {
      ctx.stream().Memset(middle.local().data, 0, middle.local().bytes());
    }
    RETURN_IF_ERROR(Update(ctx, passes->inner, lists, values, accumulate, middle.view()));
    return Update(ctx, passes->outer, lists, {middle.view()}, accumulate, a);
  }
  const Schedule schedule = SchedulePut(a.distribution, picks, ctx.pool());
  Selector selector(ctx, a.distribution, picks, lists, schedule);
  return selector.ForEachTile([&](Rect rect) -> absl::Status {
    const Distribution where = schedule.where.Sub(rect);
    const bool one_row = values.shape().rows == 1;
    const bool one_col = values.shape().cols == 1;
    const Rect part{one_row ? 0 : rect.row, one_col ? 0 : rect.col, one_row ? 1 : rect.rows,
                    one_col ? 1 : rect.cols};
    ASSIGN_OR_RETURN(const Broadcast mine, Broadcast::Over(ctx, values.Sub(part), where));
    if (!schedule.routed) return Scatter(ctx, mine.local, selector.mine(), accumulate, a.local);
    const Cut cut = *schedule.routed;
    ASSIGN_OR_RETURN(
        const Route::Parcels arrived,
        selector.route().Deliver(mine.local, cut, WidthOf(where.LocalShape(a.rank), cut)));
    for (int rank = 0; rank < std::ssize(arrived); ++rank) {
      RETURN_IF_ERROR(Scatter(ctx, Strided::Of(arrived[rank].local()), selector.AskedBy(rank),
                              accumulate, a.local));
    }
    return absl::OkStatus();
  });
}

// to = A outside the window.
absl::Status CopyAround(Context& ctx, const Operand& a, Rect window, const DistView& to) {
  const auto [rows, cols] = to.shape();
  const Index below = window.row + window.rows;
  const Index right = window.col + window.cols;
  for (const Rect rect :
       {Rect{0, 0, rows, window.col}, Rect{0, window.col, window.row, window.cols},
        Rect{below, window.col, rows - below, window.cols}, Rect{0, right, rows, cols - right}}) {
    if (!rect.empty()) RETURN_IF_ERROR(Copy(ctx, a.Sub(rect), to.Sub(rect)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Take(Context& ctx, const Operand& a, const Picks& picks, const Lists& lists,
                  const DistView& to) {
  if (picks.shape().empty()) return absl::OkStatus();
  if (const auto window = picks.window()) return Copy(ctx, a.Sub(*window), to);
  const Distribution indexed = a.distribution();
  if (const auto passes = SplitPicks(indexed, picks)) {
    ASSIGN_OR_RETURN(const Scratch middle, ctx.Allocate(a.type(), passes->middle));
    RETURN_IF_ERROR(Take(ctx, a, passes->outer, lists, middle.view()));
    return Take(ctx, {middle.view()}, passes->inner, lists, to);
  }
  const Schedule schedule = ScheduleTake(indexed, picks, to.distribution, ctx.pool());
  Selector selector(ctx, indexed, picks, lists, schedule);
  const auto gather = [&](const Chosen& chosen, View into) {
    if (into.empty()) return;
    ctx.stream().indexing().Gather(Strided::Of(a.matrix.local, a.op), chosen, into);
  };
  const auto make = [&](View mine) -> absl::Status {
    if (!schedule.routed) {
      gather(selector.mine(), mine);
      return absl::OkStatus();
    }
    const Cut cut = *schedule.routed;
    ASSIGN_OR_RETURN(const Route::Parcels answers,
                     selector.route().NewAnswers(a.type(), cut, WidthOf(mine.shape(), cut)));
    for (int rank = 0; rank < std::ssize(answers); ++rank) {
      gather(selector.AskedBy(rank), answers[rank].local());
    }
    return selector.route().Return(answers, cut, mine);
  };
  return selector.ForEachTile(
      [&](Rect rect) { return Produce(ctx, schedule.where.Sub(rect), to.Sub(rect), make); });
}

absl::Status Put(Context& ctx, const Operand& a, const Picks& picks, const Lists& lists,
                 const Operand& values, bool accumulate, const DistView& to) {
  // A small window is written twice, since one copy of the whole is faster than four of its parts.
  const std::optional<Rect> window = picks.window();
  if (window && !accumulate && window->shape().elements() > to.shape().elements() / 32 &&
      Aligned(a.distribution(), to.distribution)) {
    RETURN_IF_ERROR(CopyAround(ctx, a, *window, to));
  } else {
    RETURN_IF_ERROR(Copy(ctx, a, to));
  }
  return Update(ctx, picks, lists, values, accumulate, to);
}

}  // namespace tilewise::indexing
