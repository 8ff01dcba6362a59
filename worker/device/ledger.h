// Counts a device's memory against its limit.
#pragma once

#include <cstdint>
#include <mutex>

#include "absl/status/status.h"
#include "worker/device/device.h"

namespace tilewise {

// Thread-safe.
class Ledger {
 public:
  explicit Ledger(int64_t limit) : usage_{.limit = limit} {}

  // RESOURCE_EXHAUSTED, with the bytes needed and free, beyond the limit.
  absl::Status Charge(int64_t bytes);
  void Refund(int64_t bytes);
  MemoryUsage usage() const;
  void ResetPeak();

 private:
  mutable std::mutex mutex_;
  MemoryUsage usage_;
};

}  // namespace tilewise
