#include "worker/runtime/shard_store.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"

namespace tilewise {

int64_t Shard::BytesOf(const MatrixSpec& spec, const PoolShape& pool, int rank) {
  const Shape shape = pool.Distribute(spec).LocalShape(rank);
  return spec.history_slots > 0 ? HistorySizes(spec.type, shape, spec.history_slots).bytes()
                                : shape.elements() * SizeOf(spec.type);
}

absl::StatusOr<std::shared_ptr<Shard>> Shard::Allocate(Device& device, Stream& first_user,
                                                       const MatrixSpec& spec,
                                                       const PoolShape& pool, int rank,
                                                       bool on_host) {
  const int64_t bytes = BytesOf(spec, pool, rank);
  ASSIGN_OR_RETURN(Buffer buffer,
                   on_host ? device.AllocatePinned(bytes) : device.Allocate(bytes, first_user));
  const View local = buffer.view(spec.type, pool.Distribute(spec).LocalShape(rank));
  return std::make_shared<Shard>(spec, std::move(buffer), local, HistoryState(),
                                 std::vector<KnownTriangle>(), on_host);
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

std::vector<std::shared_ptr<Shard>> ShardStore::All() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<Shard>> all;
  all.reserve(shards_.size());
  for (const auto& [id, shard] : shards_) all.push_back(shard);
  return all;
}

void ShardStore::Erase(uint64_t id) {
  std::unique_lock lock(mutex_);
  const auto erased = shards_.extract(id);
  lock.unlock();  // freeing a large shard takes a while
}

}  // namespace tilewise
