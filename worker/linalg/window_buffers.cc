#include "worker/linalg/window_buffers.h"

#include <utility>

#include "core/status_macros.h"

namespace tilewise {

absl::StatusOr<WindowBuffers> WindowBuffers::Open(Context& ctx, ScalarType type, Index elements) {
  WindowBuffers buffers(ctx.stream());
  for (Scratch& slot : buffers.slots_) {
    ASSIGN_OR_RETURN(slot, ctx.Allocate(type, Shape{elements, 1}));
  }
  ASSIGN_OR_RETURN(buffers.stream_, ctx.device().NewStream());
  return buffers;
}

void WindowBuffers::Start(const ConstDistView& window, bool load) {
  next_ = {window.distribution, window.rank,
           View::Packed(slots_[1].local().data, window.type(), window.local.shape())};
  stream_->Wait(*main_->Record());
  if (load) stream_->CopyToDevice(window.local, next_.local);
  arrival_ = stream_->Record();
}

DistView WindowBuffers::Next() {
  main_->Wait(*arrival_);
  main_->Fail(stream_->status());
  std::swap(slots_[0], slots_[1]);
  return current_ = next_;
}

void WindowBuffers::Return(const DistView& home) {
  stream_->Wait(*main_->Record());
  stream_->CopyToHost(current_.local, home.local);
}

}  // namespace tilewise
