#include "worker/device/cuda/gpu.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/status_macros.h"
#include "worker/device/cuda/vendor.h"

namespace tilewise {

absl::Status CudaStatus(const char* call, cudaError_t code) {
  if (code == cudaSuccess) return absl::OkStatus();
  cudaGetLastError();
  return absl::InternalError(absl::StrCat(absl::StrReplaceAll(call, {{"cuda", kVendor.kind}}),
                                          " failed: ", cudaGetErrorString(code)));
}

absl::StatusOr<OwnedEvent> Gpu::TakeEvent() {
  const std::lock_guard lock(mutex_);
  if (idle_events_.empty()) {
    cudaEvent_t event = nullptr;
    RETURN_IF_ERROR(CudaStatus("cudaEventCreate", cudaEventCreate(&event)));
    return OwnedEvent(event);
  }
  OwnedEvent event = std::move(idle_events_.back());
  idle_events_.pop_back();
  return event;
}

void Gpu::ReturnEvent(OwnedEvent event) {
  const std::lock_guard lock(mutex_);
  idle_events_.push_back(std::move(event));
}

}  // namespace tilewise
