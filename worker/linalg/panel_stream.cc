#include "worker/linalg/panel_stream.h"

#include <algorithm>
#include <utility>

#include "core/status_macros.h"

namespace tilewise {

PanelStream::PanelStream(Context& ctx, const Operand& operand, const Distribution& wanted, Cut cut,
                         Index width)
    : ctx_(ctx),
      operand_(operand),
      wanted_(wanted),
      cut_(cut),
      width_(width),
      extent_(Extent(operand.shape(), cut)),
      in_place_(Aligned(operand.distribution(), wanted)) {}

Rect PanelStream::NextRect() const {
  return PanelRect(operand_.shape(), cut_, first_, std::min(width_, extent_ - first_));
}

absl::Status PanelStream::Prefetch() {
  if (in_place_ || arriving_ || done()) return absl::OkStatus();
  const Rect rect = NextRect();
  ASSIGN_OR_RETURN(next_, ctx_.Allocate(operand_.type(), wanted_.Sub(rect).After(operand_.op)));
  ASSIGN_OR_RETURN(arriving_, Transfer::StartCopy(ctx_, operand_.Sub(rect).matrix, next_.view()));
  return absl::OkStatus();
}

absl::StatusOr<Panel> PanelStream::Next() {
  RETURN_IF_ERROR(Prefetch());
  const Rect rect = NextRect();
  first_ += Extent(rect.shape(), cut_);
  if (in_place_) return Panel{rect, operand_.Sub(rect).matrix.local, operand_.op};
  RETURN_IF_ERROR(std::exchange(arriving_, std::nullopt)->Finish());
  current_ = std::move(next_);
  RETURN_IF_ERROR(Prefetch());
  return Panel{rect, current_.local(), operand_.op};
}

}  // namespace tilewise
