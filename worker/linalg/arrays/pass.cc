#include "worker/linalg/arrays/pass.h"

#include <algorithm>

#include "core/arrays/passes.h"
#include "core/status_macros.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/transfer.h"

namespace tilewise {

absl::Status ForEachPanel(Context& ctx, Shape shape, Cut cut, Index width,
                          absl::FunctionRef<absl::Status(Rect)> visit) {
  const Index extent = shape.empty() ? 0 : Extent(shape, cut);
  for (Index first = 0; first < extent; first += width) {
    if (first > 0) {
      RETURN_IF_ERROR(ctx.Checkpoint(static_cast<double>(first) / static_cast<double>(extent)));
    }
    RETURN_IF_ERROR(visit(PanelRect(shape, cut, first, std::min(width, extent - first))));
  }
  return ctx.stream().status();
}

absl::StatusOr<Broadcast> Broadcast::Over(Context& ctx, const Operand& operand,
                                          const Distribution& to) {
  const Distribution wanted = BroadcastOver(to, operand.shape());
  Broadcast result{{}, Strided::Of(operand.matrix.local, operand.op)};
  if (Aligned(operand.distribution(), wanted)) return result;
  ASSIGN_OR_RETURN(result.copy, ctx.Allocate(operand.type(), wanted));
  RETURN_IF_ERROR(Copy(ctx, operand, result.copy.view()));
  result.local = Strided::Of(result.copy.local());
  return result;
}

absl::StatusOr<Scratch> GatherParts(Context& ctx, const Distribution& a, ConstView mine,
                                    const Distribution& to) {
  const Index parts = a.cols.parts();
  const Axis one_each{parts, 1, a.cols.spread, a.grid()};
  const Axis all_to_first{parts, parts, to.cols.spread, a.grid()};
  ASSIGN_OR_RETURN(Scratch gathered, ctx.Allocate(mine.type, Distribution{to.rows, all_to_first}));
  RETURN_IF_ERROR(Redistribute(ctx, {{a.rows, one_each}, ctx.rank(), mine}, gathered.view()));
  return gathered;
}

}  // namespace tilewise
