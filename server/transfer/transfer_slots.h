// Bounds the memory of all transfers together, by bounding how many streams hold tiles.
#pragma once

#include <condition_variable>
#include <deque>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "server/base/call.h"

namespace tilewise::server {

class TransferSlot;

struct SlotLimits {
  // Streams that move tiles at once. Each holds about 8 MiB.
  size_t moving = 16;
  // Further streams that hold tiles, but gave up their slot because their client was slow.
  size_t parked = 24;
  Clock::duration park_after = std::chrono::milliseconds(250);
  // With no room left to park, a stream whose client has been silent this long is ended.
  Clock::duration abort_after = std::chrono::seconds(10);
};

// Streams take turns in the order they ask. A slow client is never disturbed while no other stream
// is waiting. Thread-safe.
class TransferSlots {
 public:
  explicit TransferSlots(SlotLimits limits = {}) : limits_(limits) {}

 private:
  friend class TransferSlot;

  bool MakeRoom() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void WakeNext() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const SlotLimits limits_;
  Mutex mutex_;
  std::deque<TransferSlot*> waiting_ ABSL_GUARDED_BY(mutex_);
  std::vector<TransferSlot*> moving_ ABSL_GUARDED_BY(mutex_);
  std::vector<TransferSlot*> parked_ ABSL_GUARDED_BY(mutex_);
};

// One stream's place among the slots. For that stream's thread alone.
class TransferSlot {
 public:
  TransferSlot(TransferSlots& slots, Call& call) : slots_(slots), call_(call) {}
  TransferSlot(const TransferSlot&) = delete;
  TransferSlot& operator=(const TransferSlot&) = delete;
  ~TransferSlot() { Give(); }

  // Waits for a turn. Call it while holding no tile.
  absl::Status Take();
  void Give();
  // The stream should finish the tiles that it holds, give its slot and take another.
  bool ShouldYield() const;
  // Runs a read or write that blocks for as long as the client likes.
  bool WaitOnClient(absl::FunctionRef<bool()> io);

 private:
  friend class TransferSlots;

  TransferSlots& slots_;
  Call& call_;
  std::condition_variable turn_;
  Clock::time_point blocked_since_ = kNever;
};

}  // namespace tilewise::server
