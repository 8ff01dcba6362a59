// Drives non-blocking MPI calls, which advance only while some thread is inside MPI.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"

namespace tilewise {

// An operation in two parts, neither of which blocks. Both run under the MPI lock.
class Task {
 public:
  // Tasks with the same `queue` start in the order in which they were added.
  explicit Task(const void* queue) : queue_(queue) {}
  virtual ~Task() = default;

 private:
  friend class Progress;

  // Each is called until it returns true or fails.
  virtual absl::StatusOr<bool> TryStart() = 0;
  virtual absl::StatusOr<bool> TryFinish() = 0;

  const void* const queue_;
  bool started_ = false;
  bool ended_ = false;
  absl::Status status_;
};

// Polls tasks from a thread of its own while the caller computes, and from the caller's thread
// while it waits. The thread sleeps when there are none. Thread-safe.
class Progress {
 public:
  Progress() = default;
  ~Progress();

  // Every MPI call in the process is made under this lock.
  [[nodiscard]] std::unique_lock<std::mutex> Lock() { return std::unique_lock(mpi_mutex_); }
  // `task` must live until Finish returns.
  void Add(Task& task);
  absl::Status Finish(Task& task);

 private:
  // Both under the lock.
  void StartTasks();
  void Poll();
  // Leaves the polling to a thread in Finish, if there is one. Returns whether tasks remain.
  bool PollUnlessWatched();
  void PollInBackground();

  std::mutex mpi_mutex_;
  std::vector<Task*> tasks_;
  std::atomic<int> waiters_ = 0;

  std::mutex wake_mutex_;
  std::condition_variable wake_;
  bool added_ = false;  // since the thread last looked
  bool parked_ = false;
  bool stopping_ = false;
  std::thread thread_{[this] { PollInBackground(); }};
};

}  // namespace tilewise
