#include "worker/linalg/indexing/flat.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "core/indexing/sort_bytes.h"
#include "core/status_macros.h"
#include "worker/linalg/arrays/positions.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/indexing/tiles.h"

namespace tilewise::indexing {
namespace {

// Visits stretches of `length` elements, as rectangles of one column.
absl::Status ForEachStretch(Context& ctx, Index length,
                            absl::FunctionRef<absl::Status(Rect)> visit) {
  return ForEachTile(ctx, {length, 1}, {TileElements(ctx.pool()), 1}, Cut::kRows, visit);
}

// A stretch of a matrix with `cols` columns is the end of a row, whole rows, and the start of a
// row. Visits each of those with its place in the stretch.
absl::Status ForEachPiece(Index cols, Index first, Index length,
                          absl::FunctionRef<absl::Status(Rect, Rect)> visit) {
  for (Index done = 0; done < length;) {
    const Index col = (first + done) % cols;
    const Index left = length - done;
    const Rect piece{(first + done) / cols, col, col == 0 ? std::max<Index>(1, left / cols) : 1,
                     std::min(cols - col, left)};
    RETURN_IF_ERROR(visit(piece, {done, 0, piece.shape().elements(), 1}));
    done += piece.shape().elements();
  }
  return absl::OkStatus();
}

// Whole rows of `shape` on each rank, in the ranks' order, as a column of all their elements.
Distribution InWholeRows(Shape shape, Grid grid) {
  Distribution column = InChunks(shape.elements(), grid);
  column.rows.block = CeilDiv(shape.rows, grid.ranks()) * shape.cols;
  return column;
}

// Such a column, or one that is held whole, as the transpose of the matrix of `shape`.
template <typename Byte>
BasicDistView<Byte> Folded(const BasicDistView<Byte>& column, Shape shape) {
  const Axis& flat = column.distribution.rows;
  const Distribution folded{
      flat.Sub(0, shape.cols).Replicated(),
      {shape.rows, std::max<Index>(1, flat.block / shape.cols), flat.spread, flat.grid}};
  return {
      folded, column.rank,
      BasicView<Byte>::Packed(column.local.data, column.type(), folded.LocalShape(column.rank))};
}

// Sets the column `to` to A's elements from `first` on. A is not conjugated.
absl::Status ReadFlat(Context& ctx, const Operand& a, Index first, const DistView& to) {
  const auto read = [&](Rect piece, Rect place) -> absl::Status {
    const Operand from = a.Sub(piece);
    if (piece.cols == 1) return Copy(ctx, from, to.Sub(place));
    if (piece.rows == 1) return Copy(ctx, Turned(from), to.Sub(place));
    if (HeldWhole(to.distribution)) {
      return Copy(ctx, Turned(from), Folded(to.Sub(place), piece.shape()));
    }
    ASSIGN_OR_RETURN(const Scratch rows,
                     ctx.Allocate(a.type(), InWholeRows(piece.shape(), ctx.pool().grid)));
    RETURN_IF_ERROR(Copy(ctx, Turned(from), Folded(rows.view(), piece.shape())));
    return Copy(ctx, {rows.view()}, to.Sub(place));
  };
  return ForEachPiece(a.shape().cols, first, to.shape().rows, read);
}

// Sets the elements of `to` from `first` on to the column `from`.
absl::Status WriteFlat(Context& ctx, const ConstDistView& from, Index first, const DistView& to) {
  const auto write = [&](Rect piece, Rect place) -> absl::Status {
    const ConstDistView column = from.Sub(place);
    if (piece.rows == 1) return Copy(ctx, {column, Op::kTranspose}, to.Sub(piece));
    if (HeldWhole(from.distribution)) {
      return Copy(ctx, {Folded(column, piece.shape()), Op::kTranspose}, to.Sub(piece));
    }
    ASSIGN_OR_RETURN(const Scratch rows,
                     ctx.Allocate(to.type(), InWholeRows(piece.shape(), ctx.pool().grid)));
    RETURN_IF_ERROR(Copy(ctx, {column}, rows.view()));
    return Copy(ctx, {Folded(rows.view(), piece.shape()), Op::kTranspose}, to.Sub(piece));
  };
  return ForEachPiece(to.shape().cols, first, from.shape().rows, write);
}

Operand Unconjugated(const Operand& a) { return Turned(Turned(a)); }

}  // namespace

absl::Status Reshape(Context& ctx, const Operand& a, const DistView& to) {
  RETURN_IF_ERROR(ForEachStretch(ctx, a.shape().elements(), [&](Rect rect) -> absl::Status {
    if (to.shape().cols == 1) return ReadFlat(ctx, Unconjugated(a), rect.row, to.Sub(rect));
    if (a.shape().cols == 1 && a.op == Op::kNone) {
      return WriteFlat(ctx, a.matrix.Sub(rect), rect.row, to);
    }
    ASSIGN_OR_RETURN(const Scratch stretch,
                     ctx.Allocate(a.type(), InChunks(rect.rows, ctx.pool().grid)));
    RETURN_IF_ERROR(ReadFlat(ctx, Unconjugated(a), rect.row, stretch.view()));
    return WriteFlat(ctx, stretch.view(), rect.row, to);
  }));
  if (a.op == Op::kAdjoint) ctx.stream().Conjugate(to.local);
  return ctx.stream().status();
}

absl::Status Nonzero(Context& ctx, const Operand& a, const DistView& to) {
  const Index expected = to.shape().rows;
  Index total = 0;
  RETURN_IF_ERROR(ForEachStretch(ctx, a.shape().elements(), [&](Rect rect) -> absl::Status {
    const Distribution chunks = InChunks(rect.rows, ctx.pool().grid);
    ASSIGN_OR_RETURN(const Scratch stretch, ctx.Allocate(a.type(), chunks));
    RETURN_IF_ERROR(ReadFlat(ctx, Unconjugated(a), rect.row, stretch.view()));
    const Index length = stretch.local().rows;
    ASSIGN_OR_RETURN(const Scratch positions, AllocateNumbers(ctx, length));
    std::vector<Index> mine{0};
    if (length > 0) {
      ASSIGN_OR_RETURN(const Scratch count, AllocateNumbers(ctx, 1));
      ASSIGN_OR_RETURN(const Scratch work,
                       AllocateBytes(ctx, ScanBytes(length, ctx.pool().device)));
      ctx.stream().indexing().FindNonzero(stretch.local(),
                                          rect.row + ctx.rank() * chunks.rows.block,
                                          positions.local(), count.local(), work.local());
      ASSIGN_OR_RETURN(mine, ReadNumbers(ctx, count.local()));
    }
    ASSIGN_OR_RETURN(const std::vector<Index> counts, ShareNumbers(ctx, mine));
    const Index found = std::reduce(counts.begin(), counts.end());
    total += found;
    if (total > expected) return absl::OkStatus();
    return Join(ctx, positions.local(), counts, to.Sub({total - found, 0, found, 1}));
  }));
  if (total == expected) return absl::OkStatus();
  return ctx.Agree(absl::InvalidArgumentError(
      absl::StrCat("the count is ", expected, " but ", total, " elements are not 0")));
}

absl::Status Range(Context& ctx, const DistView& to) {
  const Shape tile = TileOf(to.distribution, TileElements(ctx.pool()));
  return ForEachTile(ctx, to.shape(), tile, Cut::kRows, [&](Rect rect) {
    if (const View mine = to.Sub(rect).local; !mine.empty()) {
      ctx.stream().indexing().Enumerate({}, PositionsOf(to.distribution, rect, to.rank).rows, mine);
    }
    return absl::OkStatus();
  });
}

}  // namespace tilewise::indexing
