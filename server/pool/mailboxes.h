// Tile-sized boxes in shared memory. A piece that goes to or from a rank on this host travels in
// one, which saves three of the copies that the link's socket would make.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/host/shared_memory.h"
#include "server/base/mutex.h"

namespace tilewise::server {

struct Mailbox {
  int64_t offset = 0;
  std::span<std::byte> bytes;
};

// Thread-safe.
class Mailboxes : public std::enable_shared_from_this<Mailboxes> {
 public:
  Mailboxes();

  // What a rank opens. Empty if the system gave no shared memory.
  std::string handle() const { return memory_ ? memory_->handle() : ""; }
  // The box is free again once it is dropped. Null if all are in use.
  std::shared_ptr<const Mailbox> Take();

 private:
  std::unique_ptr<SharedMemory> memory_;
  Mutex mutex_;
  std::vector<Mailbox> free_ ABSL_GUARDED_BY(mutex_);  // the last is the likeliest to be in cache
};

}  // namespace tilewise::server
