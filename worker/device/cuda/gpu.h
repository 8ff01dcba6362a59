// What the streams, events and allocator of one GPU share.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <mutex>
#include <type_traits>
#include <vector>

#include "absl/status/statusor.h"

namespace tilewise {

// Also clears the thread's last error, so that a later launch is not blamed for it.
absl::Status CudaStatus(const char* call, cudaError_t code);

template <auto kDestroy>
struct Destroyer {
  void operator()(auto* handle) const { kDestroy(handle); }
};

// Owns a handle of a C library.
template <typename Handle, auto kDestroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<kDestroy>>;

using OwnedEvent = Owned<cudaEvent_t, cudaEventDestroy>;

// Thread-safe.
class Gpu {
 public:
  explicit Gpu(int ordinal) : ordinal_(ordinal) {}

  // CUDA's current device belongs to the thread, so every way into the backend calls this first.
  // If it fails, so does the call after it.
  void Select() const { cudaSetDevice(ordinal_); }

  absl::StatusOr<OwnedEvent> TakeEvent();
  // Safe before the event is reached: a stream that waits for it keeps the point it was given.
  void ReturnEvent(OwnedEvent event);

 private:
  const int ordinal_;
  std::mutex mutex_;
  std::vector<OwnedEvent> idle_events_;
};

}  // namespace tilewise
