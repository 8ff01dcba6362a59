// Keeps freed blocks of host memory, because mapping or pinning fresh pages is slow.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>

#include "absl/status/statusor.h"
#include "worker/device/buffer.h"

namespace tilewise {

// Thread-safe. Outlives the buffers that it lends.
class BlockCache final : public BlockReleaser {
 public:
  // Where blocks come from. `acquire` returns null when there is no memory.
  struct Source {
    std::function<std::byte*(int64_t bytes)> acquire;
    std::function<void(std::byte* data, int64_t bytes)> free;
  };

  // Keeps at most `capacity` bytes, dropping the oldest blocks first.
  BlockCache(Source source, int64_t capacity);
  ~BlockCache() { Trim(0); }

  // Keeps more than the capacity, while lent and idle blocks together take at most `bytes`.
  void set_budget(int64_t bytes) { budget_ = bytes; }

  absl::StatusOr<Buffer> Lend(int64_t bytes);
  // A block to hand to Release. Before it takes fresh memory, it trims the cache to `room`.
  absl::StatusOr<std::byte*> Take(int64_t bytes, int64_t room);
  void Release(std::byte* data, int64_t bytes) override;

 private:
  struct Block {
    std::byte* data;
    int64_t size;
  };

  int64_t MostIdle(int64_t about_to_lend = 0) const;
  void Trim(int64_t keep);

  const Source source_;
  const int64_t capacity_;
  std::atomic<int64_t> budget_ = 0;
  std::atomic<int64_t> lent_bytes_ = 0;
  std::mutex mutex_;
  std::deque<Block> idle_;  // oldest first
  int64_t idle_bytes_ = 0;
};

}  // namespace tilewise
