// Pinned copies of device memory, for a library that can reach only the host's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "worker/device/device.h"

namespace tilewise {

// Separate streams, so that arrivals do not queue behind copies that wait for the main stream.
struct StagingStreams {
  Device& device;
  std::unique_ptr<Stream> to_host;
  std::unique_ptr<Stream> to_device;
};

enum class Access { kRead, kWrite, kReadWrite };

// The memory of one operation: Map each part, Seal, poll Ready, communicate, then poll Landed.
// None of these blocks. Without streams, memory stands for itself and is always ready.
class Staging {
 public:
  explicit Staging(StagingStreams* streams);
  ~Staging();

  // Host memory that stands for `data`. If there is none, Ready reports why.
  std::byte* Map(const void* data, int64_t bytes, Access access);
  void Seal();
  // Whether the main stream's earlier work is done, and what is read has reached the host.
  absl::StatusOr<bool> Ready() const;
  // Whether what was written has reached the device. The first call starts the copies.
  absl::StatusOr<bool> Landed();

 private:
  struct Part {
    const void* device;
    Access access;
    Buffer pinned;
  };

  StagingStreams* const streams_;
  std::vector<Part> parts_;
  absl::Status status_;
  std::unique_ptr<Event> ready_;
  std::unique_ptr<Event> landed_;
};

}  // namespace tilewise
