#include "worker/comm/mpi/staging.h"

#include <utility>

#include "core/status_macros.h"

namespace tilewise {

Staging::Staging(StagingStreams* streams) : streams_(streams) {
  if (streams_ != nullptr) streams_->to_host->Wait(*streams_->device.stream().Record());
}

Staging::~Staging() {
  // After an error, copies may still be using the pinned buffers.
  if (ready_) ready_->Synchronize().IgnoreError();
  if (landed_) landed_->Synchronize().IgnoreError();
}

std::byte* Staging::Map(const void* data, int64_t bytes, Access access) {
  if (streams_ == nullptr) return static_cast<std::byte*>(const_cast<void*>(data));
  for (const Part& part : parts_) {
    if (part.device == data && part.pinned.size() == bytes && part.access == access) {
      return part.pinned.data();
    }
  }
  absl::StatusOr<Buffer> pinned = streams_->device.AllocatePinned(bytes);
  if (!pinned.ok()) {
    // The peers are already waiting, so this is no refusal that a job could recover from.
    status_.Update(absl::InternalError(pinned.status().message()));
    return nullptr;
  }
  if (access != Access::kWrite) streams_->to_host->CopyToHost(data, pinned->data(), bytes);
  return parts_.emplace_back(data, access, *std::move(pinned)).pinned.data();
}

void Staging::Seal() {
  if (streams_ != nullptr) ready_ = streams_->to_host->Record();
}

absl::StatusOr<bool> Staging::Ready() const {
  if (streams_ == nullptr) return true;
  RETURN_IF_ERROR(status_);
  RETURN_IF_ERROR(streams_->to_host->status());
  return ready_->Reached();
}

absl::StatusOr<bool> Staging::Landed() {
  if (streams_ == nullptr) return true;
  Stream& stream = *streams_->to_device;
  if (!landed_) {
    for (const Part& part : parts_) {
      if (part.access == Access::kRead) continue;
      stream.CopyToDevice(part.pinned.data(), const_cast<void*>(part.device), part.pinned.size());
    }
    landed_ = stream.Record();
  }
  RETURN_IF_ERROR(stream.status());
  return landed_->Reached();
}

}  // namespace tilewise
