#include "worker/runtime/group_queue.h"

#include <cstdlib>

namespace tilewise {

void GroupQueue::Push(const internal::RunGroup& message) {
  std::list<Entry> added(1);
  added.front().sequence = message.sequence();
  if (!added.front().command.ParseFromString(message.command())) std::abort();
  const std::lock_guard lock(mutex_);
  entries_.splice(entries_.end(), added);
  changed_.notify_one();
}

void GroupQueue::Cancel(uint64_t sequence) {
  const std::lock_guard lock(mutex_);
  for (Entry& entry : entries_) {
    if (entry.sequence == sequence) entry.signals.cancel = true;
  }
}

void GroupQueue::Drain(SharedChannel* channel, std::chrono::microseconds spin) {
  const auto has_work = [&] {
    const std::lock_guard lock(mutex_);
    return !entries_.empty();
  };
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !entries_.empty(); });
    Entry& entry = entries_.front();
    lock.unlock();
    internal::GroupDone done = run_(entry.command, entry.signals);
    done.set_sequence(entry.sequence);
    // The answer may bring the next command at once.
    if (channel != nullptr) channel->BeginPolling();
    answer_(std::move(done));
    lock.lock();
    entries_.pop_front();
    lock.unlock();
    if (channel == nullptr) continue;
    SpinUntil(std::chrono::steady_clock::now() + spin, [&] {
      channel->Poll();
      return has_work();
    });
    channel->EndPolling();
  }
}

void GroupQueue::Describe(internal::Heartbeat& heartbeat) const {
  const std::lock_guard lock(mutex_);
  if (entries_.empty()) return;
  heartbeat.set_sequence(entries_.front().sequence);
  heartbeat.set_progress(entries_.front().signals.progress);
  heartbeat.set_stage(entries_.front().signals.stage.load());
}

}  // namespace tilewise
