#include "worker/runtime/operations/files/npy_staging.h"

#include "core/status_macros.h"

namespace tilewise {

absl::Status NpyStaging::Allocate(ScalarType type, const Distribution& pieces) {
  piece_ = {};
  ASSIGN_OR_RETURN(piece_, ctx_.Allocate(type, pieces));
  if (!ctx_.device().host_accessible() && pinned_.size() < piece_.local().bytes()) {
    pinned_ = {};
    ASSIGN_OR_RETURN(pinned_, ctx_.device().AllocatePinned(piece_.local().bytes()));
  }
  return absl::OkStatus();
}

std::span<std::byte> NpyStaging::host() const {
  return {ctx_.device().host_accessible() ? piece_.local().data : pinned_.data(),
          static_cast<size_t>(piece_.local().bytes())};
}

absl::Status NpyStaging::Fill(FileCall read) {
  if (host().empty()) return absl::OkStatus();
  return ctx_.timer().During(Phase::kTransfer, [&] {
    RETURN_IF_ERROR(read(host()));
    if (ctx_.device().host_accessible()) return absl::OkStatus();
    ctx_.stream().CopyToDevice(host().data(), piece_.local().data, std::ssize(host()));
    return ctx_.stream().Synchronize();
  });
}

absl::Status NpyStaging::Drain(FileCall write) {
  if (host().empty()) return absl::OkStatus();
  return ctx_.timer().During(Phase::kTransfer, [&] {
    if (!ctx_.device().host_accessible()) {
      ctx_.stream().CopyToHost(piece_.local().data, host().data(), std::ssize(host()));
    }
    RETURN_IF_ERROR(ctx_.stream().Synchronize());
    return write(host());
  });
}

}  // namespace tilewise
