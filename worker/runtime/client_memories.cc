#include "worker/runtime/client_memories.h"

#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"

namespace tilewise {

absl::Status ClientMemories::Map(const std::string& handle) {
  auto mapping = std::make_unique<Mapping>();
  ASSIGN_OR_RETURN(mapping->memory, SharedMemory::Open(handle));
  const std::span<std::byte> bytes = mapping->memory->bytes();
  ASSIGN_OR_RETURN(mapping->pin, device_.RegisterHost(bytes.data(), std::ssize(bytes)));
  const std::lock_guard lock(mutex_);
  mappings_.try_emplace(handle, std::move(mapping));
  return absl::OkStatus();
}

void ClientMemories::Unmap(const std::string& handle) {
  const std::lock_guard lock(mutex_);
  auto entry = mappings_.extract(handle);
  if (!entry) return;
  // Unpinning waits for every kernel on a GPU, which a data stream must not.
  std::thread([mapping = std::move(entry.mapped())] {}).detach();
}

absl::StatusOr<std::byte*> ClientMemories::Find(const std::string& handle, int64_t offset,
                                                int64_t bytes) const {
  const std::lock_guard lock(mutex_);
  const auto found = mappings_.find(handle);
  if (found == mappings_.end() || offset < 0 ||
      offset > std::ssize(found->second->memory->bytes()) - bytes) {
    return absl::InternalError(
        absl::StrCat("the client's memory has no ", bytes, " bytes at ", offset));
  }
  return found->second->memory->bytes().data() + offset;
}

}  // namespace tilewise
