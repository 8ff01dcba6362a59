#include "worker/linalg/cyclic/placement.h"

#include <utility>

#include "core/status_macros.h"
#include "worker/linalg/copy.h"

namespace tilewise {

absl::StatusOr<PlacedOperand> PlaceOperand(Context& ctx, const Operand& operand,
                                           const Distribution& wanted, bool usable) {
  const bool aligned = Aligned(operand.distribution(), wanted);
  if (aligned && usable) {
    if (!operand.matrix.local.empty()) return PlacedOperand{operand.matrix.local};
    return PlacedOperand{ConstView::Packed(nullptr, operand.type(), wanted.LocalShape(ctx.rank()))};
  }
  ASSIGN_OR_RETURN(Scratch copy, ctx.Allocate(operand.type(), wanted));
  if (aligned) {
    ctx.stream().Copy(operand.op, operand.matrix.local, copy.local());
  } else {
    RETURN_IF_ERROR(Copy(ctx, operand, copy.view()));
  }
  return PlacedOperand{copy.local(), std::move(copy)};
}

absl::Status ComputeInto(Context& ctx, const DistView& to, const Distribution& where,
                         absl::FunctionRef<absl::Status(View)> compute) {
  if (Aligned(where, to.distribution)) return compute(to.local);
  ASSIGN_OR_RETURN(const Scratch result, ctx.Allocate(to.type(), where));
  RETURN_IF_ERROR(compute(result.local()));
  return Copy(ctx, {result.view()}, to);
}

}  // namespace tilewise
