#include "worker/linalg/householder/reflector_panel.h"

#include <utility>

#include "core/status_macros.h"
#include "worker/linalg/householder/local.h"

namespace tilewise {

absl::StatusOr<ReflectorPanel> ReflectorPanel::Start(Context& ctx, const Operand& source,
                                                     const Axis& rows) {
  ReflectorPanel panel(ctx, source);
  const Distribution wanted{rows, source.distribution().cols.Replicated()};
  if (Aligned(source.distribution(), wanted)) return panel;
  ASSIGN_OR_RETURN(panel.storage_, ctx.Allocate(source.type(), wanted.After(source.op)));
  panel.stored_ = panel.storage_.view();
  ASSIGN_OR_RETURN(panel.arriving_, Transfer::StartCopy(ctx, source.matrix, panel.storage_.view()));
  return panel;
}

absl::Status ReflectorPanel::Finish() {
  if (arriving_) RETURN_IF_ERROR(std::exchange(arriving_, std::nullopt)->Finish());
  if (op_ != Op::kNone) {
    ASSIGN_OR_RETURN(Scratch turned,
                     ctx_->Allocate(stored_.type(), stored_.distribution.Transposed()));
    ctx_->stream().Copy(op_, stored_.local, turned.local());
    storage_ = std::move(turned);
    stored_ = storage_.view();
  }
  const ConstDistView top = TopSquare(stored_);
  ASSIGN_OR_RETURN(head_, ctx_->Allocate(top.type(), top.distribution));
  CopyTrapezoid(*ctx_, Trapezoid::kUnitLower, top.local, head_.view());
  return ctx_->stream().status();
}

BlockVectors ReflectorPanel::vectors() const {
  const View head = head_.local();
  return {head, stored_.local.Rows(head.rows, stored_.local.rows - head.rows),
          stored_.distribution.rows};
}

}  // namespace tilewise
