#include "worker/linalg/panel_stream.h"

#include <algorithm>
#include <utility>

#include "core/status_macros.h"

namespace tilewise {
namespace {

// Whether this rank already has just the elements that it wants, so that it only has to send.
bool HoldsExactly(const ConstDistView& from, const Distribution& wanted) {
  const auto same = [&](const Axis& has, const Axis& wants) {
    return has.Runs(has.PartOf(from.rank)) == wants.Runs(wants.PartOf(from.rank));
  };
  return same(from.distribution.rows, wanted.rows) && same(from.distribution.cols, wanted.cols);
}

}  // namespace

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
  const ConstDistView from = operand_.Sub(rect).matrix;
  DistView to{wanted_.Sub(rect).After(operand_.op), from.rank, {.type = from.type()}};
  holds_next_ = HoldsExactly(from, to.distribution);
  if (!holds_next_) {
    ASSIGN_OR_RETURN(next_, ctx_.Allocate(from.type(), to.distribution));
    to = next_.view();
  }
  ASSIGN_OR_RETURN(arriving_, Transfer::StartCopy(ctx_, from, to));
  return absl::OkStatus();
}

absl::StatusOr<Panel> PanelStream::Next() {
  RETURN_IF_ERROR(Prefetch());
  const Rect rect = NextRect();
  first_ += Extent(rect.shape(), cut_);
  const ConstDistView own = operand_.Sub(rect).matrix;
  if (in_place_) return Panel{rect, own.local, operand_.op};
  RETURN_IF_ERROR(std::exchange(arriving_, std::nullopt)->Finish());
  current_ = std::move(next_);
  const bool held = holds_next_;
  RETURN_IF_ERROR(Prefetch());
  return Panel{rect, held ? own.local : ConstView(current_.local()), operand_.op};
}

}  // namespace tilewise
