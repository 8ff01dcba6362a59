// Memory that a gateway shares with the ranks and clients on its host. It has no name in any file
// system, so it goes with the last process that holds it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"

namespace tilewise {

// Owns its mapping. Thread-safe.
class SharedMemory {
 public:
  // Pages take memory only once they are used. Nobody can change its size, which would crash the
  // others that map it.
  static absl::StatusOr<std::unique_ptr<SharedMemory>> Create(int64_t bytes);
  // Maps the memory that `handle()` described in another process. Fails on another host, or as
  // another user.
  static absl::StatusOr<std::unique_ptr<SharedMemory>> Open(const std::string& handle);
  // Takes over the descriptor.
  static absl::StatusOr<std::unique_ptr<SharedMemory>> Map(int descriptor);
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory();

  std::span<std::byte> bytes() const { return bytes_; }
  int descriptor() const { return descriptor_; }
  std::string handle() const;

 private:
  explicit SharedMemory(int descriptor) : descriptor_(descriptor) {}

  const int descriptor_;
  std::span<std::byte> bytes_;
};

// `to` has room for all of `from`.
void CopyChunks(const absl::Cord& from, std::byte* to);

}  // namespace tilewise
