#include "worker/linalg/indexing/selector.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "core/errors/cause.h"
#include "core/status_macros.h"
#include "worker/linalg/arrays/pass.h"
#include "worker/linalg/arrays/positions.h"

namespace tilewise::indexing {
namespace {

Selection ListIn(const Strided& column, Index count, Index size) {
  return {0, column.row_step, count, size, reinterpret_cast<const int64_t*>(column.data)};
}

absl::Status CheckList(Context& ctx, const Operand& list, int axis, Index size) {
  const Distribution where = list.distribution();
  const Strided local = Strided::Of(list.matrix.local, list.op);
  double earliness = 0;  // of this rank's first bad index, counted from the list's end
  absl::Status mine;
  if (const Index count = where.LocalShape(ctx.rank()).elements(); count > 0) {
    ASSIGN_OR_RETURN(const Scratch found, AllocateNumbers(ctx, 1));
    ctx.stream().indexing().FindOutside(ListIn(local, count, size), found.local());
    ASSIGN_OR_RETURN(const std::vector<Index> first, ReadNumbers(ctx, found.local()));
    if (first[0] >= 0) {
      const auto element = ConstView::Packed(local.From(first[0], 0).data, local.type, {1, 1});
      ASSIGN_OR_RETURN(const std::vector<Index> index, ReadNumbers(ctx, element));
      mine = absl::OutOfRangeError(absl::StrCat("index ", index[0], " is out of bounds for axis ",
                                                axis, " with size ", size));
      earliness = static_cast<double>(
          where.rows.size - where.rows.GlobalIndex(first[0], where.rows.PartOf(ctx.rank())));
    }
  }
  double earliest = earliness;
  RETURN_IF_ERROR(ctx.MaxOverRanks(earliest));
  if (earliest == 0) return absl::OkStatus();
  return WithCause(ctx.Agree(earliness == earliest ? mine : absl::OkStatus()), Cause::kIndex);
}

}  // namespace

absl::Status CheckIndices(Context& ctx, Shape shape, const Picks& picks, const Lists& lists) {
  if (picks.rows.list) RETURN_IF_ERROR(CheckList(ctx, lists.rows, 0, shape.rows));
  return picks.cols.list ? CheckList(ctx, lists.cols, 1, shape.cols) : absl::OkStatus();
}

absl::StatusOr<Selection> Selector::Select(const Pick& pick, const Operand& list,
                                           const Axis& indexed, const Distribution& where,
                                           Index first, Scratch& storage) {
  const int rank = ctx_.rank();
  const Index count = where.LocalShape(rank).rows;
  if (pick.list) {
    ASSIGN_OR_RETURN(
        Broadcast beside,
        Broadcast::Over(ctx_, list.Sub({first, 0, where.rows.size, 1}), ColumnBeside(where)));
    storage = std::move(beside.copy);
    return ListIn(beside.local, count, indexed.size);
  }
  const Index start = pick.start + first * pick.step;
  if (!picks_.pointwise && Rests(pick, indexed)) {
    const int part = indexed.PartOf(rank);
    return Selection{indexed.LocalBefore(start, part), 1, count, indexed.LocalSize(part)};
  }
  const Selection slice{start, pick.step, count, indexed.size};
  if (where.rows.parts() == 1 || count == 0) return slice;
  ASSIGN_OR_RETURN(storage, AllocateNumbers(ctx_, count));
  ctx_.stream().indexing().Enumerate(slice, PositionsOf(where, Whole(where.shape()), rank).rows,
                                     storage.local());
  return Selection::Listed(storage.local(), indexed.size);
}

absl::Status Selector::SendRequests() {
  const bool rows = schedule_.routed == Cut::kRows;
  const Selection& routed = rows ? mine_.rows : mine_.cols;
  const Axis& axis = rows ? a_.rows : a_.cols;
  const Index width = picks_.pointwise ? 2 : 1;
  route_.reset();
  requests_.clear();
  ASSIGN_OR_RETURN(const Scratch owners, AllocateNumbers(ctx_, routed.count));
  ASSIGN_OR_RETURN(const Scratch locals,
                   ctx_.Allocate(ScalarType::kInt64, Shape{routed.count, width}));
  if (routed.count > 0) {
    IndexKernels& kernels = ctx_.stream().indexing();
    // A line stays among the ranks that share its other axis.
    const int rank = ctx_.rank();
    const Index first_owner = picks_.pointwise ? 0 : rank - axis.PartOf(rank) * axis.digit().stride;
    kernels.Enumerate({.start = first_owner, .step = 0}, {}, owners.local());
    kernels.Locate(routed, axis, owners.local(), locals.local().Cols(0, 1));
    if (picks_.pointwise) {
      kernels.Locate(mine_.cols, a_.cols, owners.local(), locals.local().Cols(1, 1));
    }
  }
  ASSIGN_OR_RETURN(route_, Route::To(ctx_, owners.local()));
  ASSIGN_OR_RETURN(requests_, route_->Deliver(Strided::Of(locals.local()), Cut::kRows, width));
  return absl::OkStatus();
}

Chosen Selector::AskedBy(int rank) const {
  const Shape local = a_.LocalShape(ctx_.rank());
  const View asked = requests_[rank].local();
  Chosen chosen = mine_;
  if (schedule_.routed == Cut::kRows) chosen.rows = Selection::Listed(asked.Cols(0, 1), local.rows);
  if (schedule_.routed == Cut::kCols || picks_.pointwise) {
    chosen.cols = Selection::Listed(asked.Cols(asked.cols - 1, 1), local.cols);
  }
  return chosen;
}

absl::Status Selector::ForEachTile(absl::FunctionRef<absl::Status(Rect)> visit) {
  const Cut outer = schedule_.routed.value_or(Cut::kRows);
  const bool pointwise = picks_.pointwise;
  mine_.pointwise = pointwise;
  Scratch rows;
  Scratch cols;
  const auto enter = [&](Rect rect) -> absl::Status {
    const Distribution where = schedule_.where.Sub(rect);
    // The tiles of one panel have the same lines, and so share their route.
    const bool new_panel = (outer == Cut::kRows ? rect.col : rect.row) == 0;
    if (new_panel || outer == Cut::kCols) {
      rows = {};
      ASSIGN_OR_RETURN(mine_.rows,
                       Select(picks_.rows, lists_.rows, a_.rows, where, rect.row, rows));
    }
    if (new_panel || outer == Cut::kRows) {
      cols = {};
      ASSIGN_OR_RETURN(mine_.cols, Select(picks_.cols, lists_.cols, a_.cols,
                                          pointwise ? where : where.Transposed(),
                                          pointwise ? rect.row : rect.col, cols));
    }
    if (new_panel && schedule_.routed) RETURN_IF_ERROR(SendRequests());
    return visit(rect);
  };
  return indexing::ForEachTile(ctx_, picks_.shape(), schedule_.tile, outer, enter);
}

}  // namespace tilewise::indexing
