// The steps that the gateway has sent and that have not yet ended.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

#include "tilewise/internal/link.pb.h"
#include "worker/linalg/context.h"

namespace tilewise {

// Runs steps one at a time, in order. Thread-safe.
class StepQueue {
 public:
  using Runner = std::function<void(internal::RunStep&, StepSignals&)>;

  explicit StepQueue(Runner run) : run_(std::move(run)) {}

  // A tiny step with nothing ahead of it runs on the calling thread, which saves a wake-up.
  void Push(internal::RunStep command);
  void Cancel(uint64_t sequence);
  // Runs steps on the calling thread for as long as the process lives.
  [[noreturn]] void Drain();
  // Fills in the running step, if there is one.
  void Describe(internal::Heartbeat& heartbeat) const;

 private:
  struct Entry {
    explicit Entry(internal::RunStep step) : sequence(step.sequence()), command(std::move(step)) {}

    const uint64_t sequence;
    internal::RunStep command;
    StepSignals signals;
  };

  void RunFirst(std::unique_lock<std::mutex>& lock);

  const Runner run_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Entry> entries_;  // the first one stays while it runs
  bool running_ = false;
};

}  // namespace tilewise
