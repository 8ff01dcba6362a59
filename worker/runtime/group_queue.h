// The groups of steps that the gateway has sent and that have not yet ended.
#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>

#include "tilewise/internal/link.pb.h"
#include "worker/linalg/context.h"

namespace tilewise {

// Runs groups one at a time, in order. Thread-safe.
class GroupQueue {
 public:
  using Runner = std::function<void(uint64_t sequence, internal::GroupCommand&, StepSignals&)>;

  explicit GroupQueue(Runner run) : run_(std::move(run)) {}

  // A group of tiny steps with nothing ahead of it runs on the calling thread, which saves a
  // wake-up.
  void Push(const internal::RunGroup& message);
  void Cancel(uint64_t sequence);
  // Runs groups on the calling thread for as long as the process lives.
  [[noreturn]] void Drain();
  // Fills in the running group, if there is one.
  void Describe(internal::Heartbeat& heartbeat) const;

 private:
  struct Entry {
    uint64_t sequence = 0;
    google::protobuf::Arena arena;
    internal::GroupCommand& command =
        *google::protobuf::Arena::Create<internal::GroupCommand>(&arena);
    StepSignals signals;
  };

  void RunFirst(std::unique_lock<std::mutex>& lock);

  const Runner run_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Entry> entries_;  // the first one stays while it runs
  bool running_ = false;
};

}  // namespace tilewise
