#include "worker/linalg/arrays/diagonal.h"

#include <vector>

#include "core/arrays/passes.h"
#include "core/expression/expression.h"
#include "core/status_macros.h"
#include "worker/linalg/arrays/elementwise.h"
#include "worker/linalg/arrays/pass.h"
#include "worker/linalg/arrays/reduce.h"

namespace tilewise {
namespace {

// The stretches of the main diagonal that `rank` holds, from local rows to local columns.
std::vector<Run> DiagonalRuns(const Distribution& a, int rank) {
  const auto [rows, cols] = a.Sub(DiagonalSquare(a.shape(), 0));
  return SharedRuns(rows, rows.PartOf(rank), cols, cols.PartOf(rank));
}

// One such stretch, as a row.
View Stretch(View local, const Run& run) {
  return {local.Sub({run.from, run.to, 1, 1}).data, local.type, 1, run.length, local.ld + 1};
}

// A column with an element for each local row: the diagonal's if it is here, and otherwise 0.
absl::StatusOr<Scratch> LocalDiagonal(Context& ctx, const Operand& square) {
  ASSIGN_OR_RETURN(Scratch column,
                   ctx.Allocate(square.type(), ColumnBeside(square.distribution())));
  ctx.stream().Memset(column.local().data, 0, column.local().bytes());
  const Strided local = Strided::Of(square.matrix.local, square.op);
  for (const Run& run : DiagonalRuns(square.distribution(), ctx.rank())) {
    Strided stretch = local.From(run.from, run.to);
    stretch.row_step += stretch.col_step;
    ctx.stream().arrays().Evaluate(Elements::Of(stretch, {run.length, 1}),
                                   column.local().Rows(run.from, run.length));
  }
  return column;
}

}  // namespace

void UpdateDiagonal(Context& ctx, const Program& program, const DistView& a) {
  for (const Run& run : DiagonalRuns(a.distribution, a.rank)) {
    const View stretch = Stretch(a.local, run);
    ctx.stream().arrays().Evaluate({&program, stretch.shape(), 1, {Strided::Of(stretch)}}, stretch);
  }
}

absl::Status MakeDiagonal(Context& ctx, const Operand& vector, const DistView& to) {
  if (to.shape().empty()) return absl::OkStatus();
  Expression zero;
  RETURN_IF_ERROR(Evaluate(ctx, {zero.Compile(zero.Convert(zero.Integer(0), to.type()))}, to));
  ASSIGN_OR_RETURN(const Broadcast values, Broadcast::Over(ctx, vector, to.distribution));
  for (const Run& run : DiagonalRuns(to.distribution, to.rank)) {
    Strided stretch = values.local.From(run.from, run.to);
    stretch.col_step += stretch.row_step;
    ctx.stream().arrays().Evaluate(Elements::Of(stretch, {1, run.length}), Stretch(to.local, run));
  }
  return ctx.stream().status();
}

absl::Status TakeDiagonal(Context& ctx, const Operand& a, Index offset, const DistView& to) {
  const Operand whole = a.Sub(DiagonalSquare(a.shape(), offset));
  const Index width = GatheredRows(whole.distribution());
  return ForEachPanel(ctx, to.shape(), Cut::kRows, width, [&](Rect rect) -> absl::Status {
    const Operand square = whole.Sub({rect.row, rect.row, rect.rows, rect.rows});
    const DistView column = to.Sub(rect);
    ASSIGN_OR_RETURN(const Scratch mine, LocalDiagonal(ctx, square));
    ASSIGN_OR_RETURN(const Scratch gathered,
                     GatherParts(ctx, square.distribution(), mine.local(), column.distribution));
    // Each element comes from the part that holds its column.
    const Axis& rows = column.distribution.rows;
    for (int part = 0; part < gathered.local().cols; ++part) {
      std::vector<Run> runs =
          SharedRuns(square.distribution().cols, part, rows, rows.PartOf(to.rank));
      for (Run& run : runs) run.from = run.to;
      const Run from_part{part, 0, 1};
      ctx.stream().CopyRuns(gathered.local(), column.local, runs, {&from_part, 1});
    }
    return absl::OkStatus();
  });
}

absl::Status Trace(Context& ctx, const Operand& a, const DistView& to) {
  const Operand square = a.Sub(DiagonalSquare(a.shape(), 0));
  ASSIGN_OR_RETURN(const Scratch mine, LocalDiagonal(ctx, square));
  return SumParts(ctx, square.distribution(), mine.local(), to);
}

}  // namespace tilewise
