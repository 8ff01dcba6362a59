#include "worker/runtime/group_queue.h"

#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"

namespace tilewise {
namespace {

// One kernel, which cannot be interrupted, may be all of a step, and a busy host runs it slowly.
constexpr double kLeastPatienceSeconds = 20;
constexpr double kPatiencePerPredictedSecond = 10;

// The plan's prediction leaves out slow passes over memory, as in a sort, and waiting for a disk.
double GenerousSeconds(const internal::StepCommand& command) {
  constexpr double kSlowBytesPerSecond = 200e6;
  constexpr double kDiskSeconds = 60;
  const v1::StepPlan& plan = command.plan();
  const int64_t bytes = plan.output_bytes_per_rank() + plan.workspace_bytes_per_rank();
  const bool uses_disk = command.step().has_load_npy() || command.step().has_save_npy();
  return plan.predicted_seconds() + static_cast<double>(bytes) / kSlowBytesPerSecond +
         (uses_disk ? kDiskSeconds : 0);
}

}  // namespace

void GroupQueue::Push(const internal::RunGroup& message) {
  std::list<Entry> added(1);
  added.front().sequence = message.sequence();
  if (!added.front().command.ParseFromString(message.command())) std::abort();
  for (const internal::StepCommand& step : added.front().command.steps()) {
    added.front().predicted_seconds += GenerousSeconds(step);
  }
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

absl::Status GroupQueue::CheckForHang() {
  const std::lock_guard lock(mutex_);
  if (entries_.empty() || !entries_.front().signals.cancel) return absl::OkStatus();
  Entry& entry = entries_.front();
  const double progress = entry.signals.progress;
  if (std::exchange(entry.last_progress, progress) != progress) entry.stalled_seconds = 0;
  if (++entry.stalled_seconds <=
      kLeastPatienceSeconds + kPatiencePerPredictedSecond * entry.predicted_seconds) {
    return absl::OkStatus();
  }
  return absl::DeadlineExceededError(absl::StrCat(
      "a step that was told to stop has made no progress for ", entry.stalled_seconds, " s"));
}

}  // namespace tilewise
