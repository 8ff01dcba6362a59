#include "worker/runtime/group_queue.h"

#include <algorithm>
#include <cstdlib>

namespace tilewise {
namespace {

bool IsTiny(const internal::StepCommand& step) {
  const v1::StepPlan& plan = step.plan();
  return plan.rank_local() && plan.flops() <= 1e6 &&
         plan.output_bytes_per_rank() + plan.workspace_bytes_per_rank() <= 1 << 20;
}

}  // namespace

void GroupQueue::Push(const internal::RunGroup& message) {
  std::list<Entry> added(1);
  added.front().sequence = message.sequence();
  if (!added.front().command.ParseFromString(message.command())) std::abort();
  const bool tiny = std::ranges::all_of(added.front().command.steps(), IsTiny);
  std::unique_lock lock(mutex_);
  entries_.splice(entries_.end(), added);
  if (tiny && entries_.size() == 1) RunFirst(lock);
  if (!entries_.empty()) changed_.notify_one();
}

void GroupQueue::Cancel(uint64_t sequence) {
  const std::lock_guard lock(mutex_);
  for (Entry& entry : entries_) {
    if (entry.sequence == sequence) entry.signals.cancel = true;
  }
}

void GroupQueue::Drain() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return !entries_.empty() && !running_; });
    RunFirst(lock);
  }
}

void GroupQueue::Describe(internal::Heartbeat& heartbeat) const {
  const std::lock_guard lock(mutex_);
  if (!running_) return;
  heartbeat.set_sequence(entries_.front().sequence);
  heartbeat.set_progress(entries_.front().signals.progress);
}

void GroupQueue::RunFirst(std::unique_lock<std::mutex>& lock) {
  Entry& entry = entries_.front();
  running_ = true;
  lock.unlock();
  run_(entry.sequence, entry.command, entry.signals);
  lock.lock();
  running_ = false;
  entries_.pop_front();
}

}  // namespace tilewise
