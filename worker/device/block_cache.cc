#include "worker/device/block_cache.h"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

// Bounds the search for a block.
constexpr size_t kMaxIdleBlocks = 256;
// More than any address space, and safe to round up.
constexpr int64_t kMaxBytes = int64_t{1} << 60;

// Sixteen sizes for each power of two, so that similar requests share blocks.
int64_t BlockSize(int64_t bytes) {
  const int64_t step = std::max<int64_t>(4096, std::bit_floor(static_cast<uint64_t>(bytes)) / 16);
  return CeilDiv(bytes, step) * step;
}

absl::Status Refused(int64_t bytes) {
  return absl::ResourceExhaustedError(
      absl::StrFormat("the system refused %d bytes of host memory", bytes));
}

}  // namespace

BlockCache::BlockCache(Source source, int64_t capacity)
    : source_(std::move(source)), capacity_(capacity) {}

absl::StatusOr<Buffer> BlockCache::Lend(int64_t bytes) {
  if (bytes == 0) return Buffer();
  ASSIGN_OR_RETURN(std::byte* const data, Take(bytes, MostIdle(bytes)));
  return Buffer(data, bytes, *this);
}

absl::StatusOr<std::byte*> BlockCache::Take(int64_t bytes, int64_t room) {
  if (bytes <= 0 || bytes > kMaxBytes) return Refused(bytes);
  const int64_t size = BlockSize(bytes);
  {
    const std::lock_guard lock(mutex_);
    const auto newest = std::ranges::find(idle_.rbegin(), idle_.rend(), size, &Block::size);
    if (newest != idle_.rend()) {
      std::byte* const data = newest->data;
      idle_.erase(std::prev(newest.base()));
      idle_bytes_ -= size;
      lent_bytes_ += size;
      return data;
    }
  }
  for (const int64_t keep : {room, int64_t{0}}) {
    Trim(keep);
    if (std::byte* const data = source_.acquire(size)) {
      lent_bytes_ += size;
      return data;
    }
  }
  return Refused(bytes);
}

void BlockCache::Release(std::byte* data, int64_t bytes) {
  const int64_t size = BlockSize(bytes);
  lent_bytes_ -= size;
  if (size > MostIdle()) return source_.free(data, size);
  {
    const std::lock_guard lock(mutex_);
    idle_.push_back({data, size});
    idle_bytes_ += size;
  }
  Trim(MostIdle());
}

int64_t BlockCache::MostIdle(int64_t about_to_lend) const {
  return std::max(capacity_, budget_ - lent_bytes_ - about_to_lend);
}

void BlockCache::Trim(int64_t keep) {
  std::vector<Block> dropped;
  {
    const std::lock_guard lock(mutex_);
    while (!idle_.empty() && (idle_bytes_ > keep || idle_.size() > kMaxIdleBlocks)) {
      dropped.push_back(idle_.front());
      idle_bytes_ -= idle_.front().size;
      idle_.pop_front();
    }
  }
  for (const Block& block : dropped) source_.free(block.data, block.size);
}

}  // namespace tilewise
