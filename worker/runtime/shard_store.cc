#include "worker/runtime/shard_store.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"

namespace tilewise {

absl::StatusOr<std::shared_ptr<Shard>> Shard::Allocate(Device& device, Stream& first_user,
                                                       const MatrixSpec& spec,
                                                       const PoolShape& pool, int rank) {
  const Shape shape = pool.Distribute(spec).LocalShape(rank);
  const int64_t bytes = spec.history_slots > 0
                            ? HistorySizes(spec.type, shape, spec.history_slots).bytes()
                            : shape.elements() * SizeOf(spec.type);
  ASSIGN_OR_RETURN(Buffer buffer, device.Allocate(bytes, first_user));
  const View local = buffer.view(spec.type, shape);
  return std::make_shared<Shard>(spec, std::move(buffer), local);
}

void ShardStore::Insert(uint64_t id, std::shared_ptr<Shard> shard) {
  const std::lock_guard lock(mutex_);
  shards_[id] = std::move(shard);
}

absl::StatusOr<std::shared_ptr<Shard>> ShardStore::Find(uint64_t id) const {
  const std::lock_guard lock(mutex_);
  const auto found = shards_.find(id);
  if (found == shards_.end()) {
    return absl::AbortedError(absl::StrCat("matrix ", id, " was freed or never computed"));
  }
  return found->second;
}

void ShardStore::Erase(uint64_t id) {
  std::unique_lock lock(mutex_);
  const auto erased = shards_.extract(id);
  lock.unlock();  // freeing a large shard takes a while
}

}  // namespace tilewise
