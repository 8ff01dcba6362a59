#include "worker/runtime/step_queue.h"

#include <utility>

namespace tilewise {
namespace {

bool IsTiny(const v1::StepPlan& plan) {
  return plan.rank_local() && plan.flops() <= 1e6 &&
         plan.output_bytes_per_rank() + plan.workspace_bytes_per_rank() <= 1 << 20;
}

}  // namespace

void StepQueue::Push(internal::RunStep command) {
  const bool tiny = IsTiny(command.plan());
  std::unique_lock lock(mutex_);
  entries_.emplace_back(std::move(command));
  if (tiny && entries_.size() == 1) RunFirst(lock);
  if (!entries_.empty()) changed_.notify_one();
}

void StepQueue::Cancel(uint64_t sequence) {
  const std::lock_guard lock(mutex_);
  for (Entry& entry : entries_) {
    if (entry.sequence == sequence) entry.signals.cancel = true;
  }
}

void StepQueue::Drain() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return !entries_.empty() && !running_; });
    RunFirst(lock);
  }
}

void StepQueue::Describe(internal::Heartbeat& heartbeat) const {
  const std::lock_guard lock(mutex_);
  if (!running_) return;
  heartbeat.set_sequence(entries_.front().sequence);
  heartbeat.set_progress(entries_.front().signals.progress);
}

void StepQueue::RunFirst(std::unique_lock<std::mutex>& lock) {
  Entry& entry = entries_.front();
  running_ = true;
  lock.unlock();
  run_(entry.command, entry.signals);
  lock.lock();
  running_ = false;
  entries_.pop_front();
}

}  // namespace tilewise
