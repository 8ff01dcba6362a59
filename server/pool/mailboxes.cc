#include "server/pool/mailboxes.h"

#include "core/wire.h"

namespace tilewise::server {
namespace {

constexpr int64_t kBoxes = 48;

}  // namespace

Mailboxes::Mailboxes() : memory_(SharedMemory::Create(kBoxes * kTileBytes).value_or(nullptr)) {
  for (int64_t offset = 0; memory_ && offset < kBoxes * kTileBytes; offset += kTileBytes) {
    free_.push_back({offset, memory_->bytes().subspan(offset, kTileBytes)});
  }
}

std::shared_ptr<const Mailbox> Mailboxes::Take() {
  const MutexLock lock(mutex_);
  if (free_.empty()) return nullptr;
  const auto give_back = [self = shared_from_this()](const Mailbox* box) {
    const std::unique_ptr<const Mailbox> owner(box);
    const MutexLock lock(self->mutex_);
    self->free_.push_back(*box);
  };
  std::shared_ptr<const Mailbox> box(new Mailbox(free_.back()), give_back);
  free_.pop_back();
  return box;
}

}  // namespace tilewise::server
