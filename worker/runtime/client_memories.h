// The memory that clients on this host share with the rank.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/host/shared_memory.h"
#include "worker/device/device.h"

namespace tilewise {

// Keeps each mapped, by its handle, and pinned so that a GPU copies straight to and from it.
// Thread-safe.
class ClientMemories {
 public:
  explicit ClientMemories(Device& device) : device_(device) {}

  absl::Status Map(const std::string& handle);
  void Unmap(const std::string& handle);
  // The bytes at `offset`. The gateway unmaps no memory that an unanswered command names.
  absl::StatusOr<std::byte*> Find(const std::string& handle, int64_t offset, int64_t bytes) const;

 private:
  struct Mapping {
    std::unique_ptr<SharedMemory> memory;
    Buffer pin;
  };

  Device& device_;
  mutable std::mutex mutex_;
  absl::flat_hash_map<std::string, std::unique_ptr<Mapping>> mappings_;
};

}  // namespace tilewise
