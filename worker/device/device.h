// The processor of one rank and its memory. Nothing here is specific to a vendor.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/cost/device_profile.h"
#include "worker/device/buffer.h"
#include "worker/device/stream.h"

namespace tilewise {

struct DeviceInfo {
  std::string kind;         // "cpu", "cuda:N", "hip:N" or "sycl:N"
  std::string name;         // the model
  std::string id;           // equal for the ranks of a host that share the hardware
  int64_t total_bytes = 0;  // of the card or the host
  int64_t free_bytes = 0;   // of the card or the host, when the device was opened
  int threads = 1;          // that a kernel uses on the host
  DeviceProfile profile = {};
  std::string driver;                  // its name and version; empty for the CPU
  std::vector<std::string> libraries;  // each with its version, such as "cuBLAS 13.1.0"
};

// Counts the bytes asked of Device::Allocate; cached blocks count as free.
struct MemoryUsage {
  int64_t limit = 0;
  int64_t in_use = 0;
  int64_t peak = 0;  // of in_use, since ResetPeak()

  int64_t free() const { return limit - in_use; }
};

// Thread-safe. Outlives its buffers, streams, events and communicators.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;
  const DeviceProfile& profile() const { return info().profile; }
  // Whether the host may read and write device memory directly. If so, streams run work at once.
  bool host_accessible() const { return !profile().own_memory; }

  // The main stream, on which steps run.
  virtual Stream& stream() = 0;
  // A stream that runs independently of all others.
  virtual absl::StatusOr<std::unique_ptr<Stream>> NewStream() = 0;

  // Uninitialized pooled memory, aligned to 64 bytes; RESOURCE_EXHAUSTED beyond the limit.
  // Allocation and release are ordered on the main stream, so a buffer may be dropped right after
  // work on it is queued there. Work on any other stream must have finished before it is dropped.
  absl::StatusOr<Buffer> Allocate(int64_t bytes) { return Allocate(bytes, stream()); }
  // The same, but ready for `first_user` without waiting for the main stream. Synchronize
  // `first_user`, or wait for one of its events, before another stream uses the buffer.
  virtual absl::StatusOr<Buffer> Allocate(int64_t bytes, Stream& first_user) = 0;
  virtual MemoryUsage memory() const = 0;
  virtual void ResetPeak() = 0;

  // Pooled host memory that copies at full speed without blocking the host. It does not count
  // against the limit. Release is immediate, so copies must have finished before it is dropped.
  // Kernels can use it too, though slowly.
  virtual absl::StatusOr<Buffer> AllocatePinned(int64_t bytes) = 0;
  // Pinning is slow, so from now on freed blocks are kept while all together take at most `bytes`.
  virtual void KeepPinned(int64_t bytes) = 0;
  // Pins the caller's memory until the result is dropped.
  virtual absl::StatusOr<Buffer> RegisterHost(void* host, int64_t bytes) = 0;

  // Nested, named ranges of the calling thread, for profilers.
  virtual void PushRange(const char* /*name*/) {}
  virtual void PopRange() {}
};

}  // namespace tilewise
