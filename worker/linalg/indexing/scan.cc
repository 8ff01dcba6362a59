#include "worker/linalg/indexing/scan.h"

#include "core/indexing/lines.h"
#include "core/indexing/sort_bytes.h"
#include "core/status_macros.h"
#include "worker/linalg/arrays/pass.h"
#include "worker/linalg/indexing/tiles.h"

namespace tilewise::indexing {
namespace {

// The running totals go from the holder of one part of `along` to that of the next.
absl::Status HandOn(Context& ctx, const Axis& along, int part, View totals) {
  const int mine = along.PartOf(ctx.rank());
  const int next = (part + 1) % along.parts();
  const auto holder = [&](int of) { return ctx.rank() + (of - mine) * along.digit().stride; };
  const Send send{holder(next), totals.data, mine == part ? totals.bytes() : 0};
  const Receive receive{holder(part), totals.data, mine == next ? totals.bytes() : 0};
  return ctx.Wait(ctx.communicator().Exchange({&send, 1}, {&receive, 1}));
}

}  // namespace

// The ranks take turns, so that a CPU rounds and overflows just as a serial loop would.
absl::Status Scan(Context& ctx, int axis, bool product, const Operand& a, const DistView& to) {
  if (a.shape().empty()) return absl::OkStatus();
  const Tiling tiling = ScanTiling(a.distribution(), axis, ctx.pool());
  const Scanning how{axis == 0 ? Lines::kColumns : Lines::kRows, product};
  const Cut cut = axis == 0 ? Cut::kRows : Cut::kCols;
  const Axis along = tiling.where.After(TurnOf(axis)).rows;
  Scratch totals;
  const auto scan_stretch = [&](const Strided& from, bool continues, View mine) -> absl::Status {
    if (mine.empty()) return absl::OkStatus();
    const Shape shape = mine.shape();
    ASSIGN_OR_RETURN(const Scratch work,
                     AllocateBytes(ctx, ScanBytes(shape.elements(), ctx.pool().device)));
    ctx.stream().indexing().Scan(how, from, continues ? totals.local() : View{}, mine,
                                 work.local());
    ctx.stream().Copy(Op::kNone, mine.Sub(PanelRect(shape, cut, Extent(shape, cut) - 1, 1)),
                      totals.local());
    return absl::OkStatus();
  };
  const auto scan_tile = [&](Rect rect) -> absl::Status {
    const Distribution where = tiling.where.Sub(rect);
    const Index start = axis == 0 ? rect.row : rect.col;
    if (start == 0) {
      totals = {};
      ASSIGN_OR_RETURN(
          totals, ctx.Allocate(to.type(), PanelRect(where.LocalShape(to.rank), cut, 0, 1).shape()));
    }
    ASSIGN_OR_RETURN(const Broadcast from, Broadcast::Over(ctx, a.Sub(rect), where));
    return Produce(ctx, where, to.Sub(rect), [&](View mine) -> absl::Status {
      for (int part = 0; part < along.parts(); ++part) {
        const Index first = start + part * along.block;
        if (part == along.PartOf(to.rank))
          RETURN_IF_ERROR(scan_stretch(from.local, first > 0, mine));
        if (first + along.block >= along.size) break;
        RETURN_IF_ERROR(HandOn(ctx, along, part, totals.local()));
      }
      return absl::OkStatus();
    });
  };
  return ForEachTile(ctx, a.shape(), tiling.tile, axis == 0 ? Cut::kCols : Cut::kRows, scan_tile);
}

}  // namespace tilewise::indexing
