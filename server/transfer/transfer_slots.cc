#include "server/transfer/transfer_slots.h"

#include <algorithm>

namespace tilewise::server {

bool TransferSlots::MakeRoom() {
  if (moving_.size() < limits_.moving) return true;
  const auto slowest = [](const std::vector<TransferSlot*>& streams) {
    return *std::ranges::min_element(streams, {}, &TransferSlot::blocked_since_);
  };
  const Clock::time_point now = Clock::now();
  TransferSlot* const slow = slowest(moving_);
  if (slow->blocked_since_ > now - limits_.park_after) return false;
  if (parked_.size() < limits_.parked) {
    std::erase(moving_, slow);
    parked_.push_back(slow);
    return true;
  }
  if (TransferSlot* const stalled = slowest(parked_);
      stalled->blocked_since_ <= now - limits_.abort_after) {
    stalled->call_.Abort();  // its thread then gives its place back
  }
  return false;
}

void TransferSlots::WakeNext() {
  if (!waiting_.empty()) waiting_.front()->turn_.notify_one();
}

absl::Status TransferSlot::Take() {
  MutexLock lock(slots_.mutex_);
  slots_.waiting_.push_back(this);
  const absl::Status status =
      Await(lock, turn_, call_, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(slots_.mutex_) {
        return slots_.waiting_.front() == this && slots_.MakeRoom();
      });
  std::erase(slots_.waiting_, this);
  if (status.ok()) slots_.moving_.push_back(this);
  slots_.WakeNext();
  return status;
}

void TransferSlot::Give() {
  const MutexLock lock(slots_.mutex_);
  std::erase(slots_.moving_, this);
  std::erase(slots_.parked_, this);
  slots_.WakeNext();
}

bool TransferSlot::ShouldYield() const {
  const MutexLock lock(slots_.mutex_);
  return !slots_.waiting_.empty() || std::ranges::count(slots_.parked_, this) > 0;
}

bool TransferSlot::WaitOnClient(absl::FunctionRef<bool()> io) {
  MutexLock lock(slots_.mutex_);
  blocked_since_ = Clock::now();
  lock.unlock();
  const bool open = io();
  lock.lock();
  blocked_since_ = kNever;
  return open;
}

}  // namespace tilewise::server
