// Double buffering for a matrix in host memory: copies its windows to the device and back, while
// the main stream computes.
#pragma once

#include <array>
#include <memory>

#include "worker/linalg/context.h"

namespace tilewise {

// Each rank moves its own part, through two slots. The order for each window is Next, then Start
// for the following one, then the work on it, then Return if it has changed.
class WindowBuffers {
 public:
  // No window has more than `elements` on this rank.
  static absl::StatusOr<WindowBuffers> Open(Context& ctx, ScalarType type, Index elements);

  // Without `load`, the slot is left undefined.
  void Start(const ConstDistView& window, bool load = true);
  // The window that was last started, for the main stream.
  DistView Next();
  // Copies the window in use to `home`, after the work queued so far.
  void Return(const DistView& home);
  // Waits for every copy.
  absl::Status Finish() { return stream_->Synchronize(); }

 private:
  explicit WindowBuffers(Stream& main) : main_(&main) {}

  Stream* main_;
  std::array<Scratch, 2> slots_;  // the one in use, then the next
  DistView current_;
  DistView next_;
  std::unique_ptr<Event> arrival_;
  // Last, so that its copies end before the slots are freed.
  std::unique_ptr<Stream> stream_;
};

}  // namespace tilewise
