#include "worker/comm/mpi/progress.h"

#include <algorithm>
#include <chrono>

namespace tilewise {
namespace {

// The thread shares a core with the kernels, and each poll takes some microseconds from them.
constexpr std::chrono::milliseconds kPause{1};
// It stays awake a little after the last task, so that a run of short ones need not wake it.
constexpr int kIdlePollsBeforeParking = 10;

}  // namespace

Progress::~Progress() {
  {
    const std::lock_guard lock(wake_mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Progress::Add(Task& task) {
  {
    const auto lock = Lock();
    tasks_.push_back(&task);
    StartTasks();
  }
  const std::lock_guard lock(wake_mutex_);
  added_ = true;
  if (parked_) wake_.notify_one();
}

absl::Status Progress::Finish(Task& task) {
  ++waiters_;
  while (true) {
    {
      const auto lock = Lock();
      if (!task.ended_) Poll();
      if (task.ended_) break;
    }
    std::this_thread::yield();
  }
  --waiters_;
  return task.status_;
}

void Progress::StartTasks() {
  std::vector<const void*> blocked;
  for (Task* const task : tasks_) {
    if (task->started_ || std::ranges::count(blocked, task->queue_) > 0) continue;
    const absl::StatusOr<bool> started = task->TryStart();
    task->status_ = started.status();
    task->started_ = started.value_or(true);
    if (!task->started_) blocked.push_back(task->queue_);
  }
}

void Progress::Poll() {
  StartTasks();
  for (Task* const task : tasks_) {
    if (!task->started_) continue;
    const absl::StatusOr<bool> ended = task->status_.ok() ? task->TryFinish() : task->status_;
    task->status_ = ended.status();
    task->ended_ = ended.value_or(true);
  }
  std::erase_if(tasks_, [](const Task* task) { return task->ended_; });
}

bool Progress::PollUnlessWatched() {
  if (waiters_ > 0) return true;
  const auto lock = Lock();
  Poll();
  return !tasks_.empty();
}

void Progress::PollInBackground() {
  int idle_polls = kIdlePollsBeforeParking;
  while (true) {
    {
      std::unique_lock lock(wake_mutex_);
      parked_ = idle_polls >= kIdlePollsBeforeParking;
      wake_.wait(lock, [&] { return !parked_ || added_ || stopping_; });
      if (stopping_) return;
      if (added_) idle_polls = 0;
      parked_ = added_ = false;
    }
    std::this_thread::sleep_for(kPause);
    idle_polls = PollUnlessWatched() ? 0 : idle_polls + 1;
  }
}

}  // namespace tilewise
