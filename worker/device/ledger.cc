#include "worker/device/ledger.h"

#include <algorithm>

#include "absl/strings/str_format.h"

namespace tilewise {

absl::Status Ledger::Charge(int64_t bytes) {
  if (bytes < 0)
    return absl::InvalidArgumentError(absl::StrFormat("cannot allocate %d bytes", bytes));
  const std::lock_guard lock(mutex_);
  if (bytes > usage_.free()) {
    return absl::ResourceExhaustedError(absl::StrFormat(
        "%d bytes are needed but only %d of this rank's %d are free; delete matrices or add ranks",
        bytes, usage_.free(), usage_.limit));
  }
  usage_.in_use += bytes;
  usage_.peak = std::max(usage_.peak, usage_.in_use);
  return absl::OkStatus();
}

void Ledger::Refund(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  usage_.in_use -= bytes;
}

MemoryUsage Ledger::usage() const {
  const std::lock_guard lock(mutex_);
  return usage_;
}

void Ledger::ResetPeak() {
  const std::lock_guard lock(mutex_);
  usage_.peak = usage_.in_use;
}

}  // namespace tilewise
