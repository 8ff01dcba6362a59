// The groups of steps that the gateway has sent and that have not yet ended.
#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>

#include "absl/status/status.h"
#include "core/host/shared_channel.h"
#include "tilewise/internal/link.pb.h"
#include "worker/linalg/context.h"

namespace tilewise {

// Runs groups one at a time, in order. Thread-safe.
class GroupQueue {
 public:
  using Runner = std::function<internal::GroupDone(internal::GroupCommand&, StepSignals&)>;
  using Answerer = std::function<void(internal::GroupDone)>;

  GroupQueue(Runner run, Answerer answer) : run_(std::move(run)), answer_(std::move(answer)) {}

  void Push(const internal::RunGroup& message);
  void Cancel(uint64_t sequence);
  // Runs groups on the calling thread for as long as the process lives. Before it sleeps, it
  // polls for `spin` the channel on which they come, if there is one.
  [[noreturn]] void Drain(SharedChannel* channel, std::chrono::microseconds spin);
  // Fills in the running group, if there is one.
  void Describe(internal::Heartbeat& heartbeat) const;
  // Call it once a second. Fails once the running group has been cancelled and has then shown no
  // progress for far longer than all of its work should take.
  absl::Status CheckForHang();

 private:
  struct Entry {
    uint64_t sequence = 0;
    google::protobuf::Arena arena;
    internal::GroupCommand& command =
        *google::protobuf::Arena::Create<internal::GroupCommand>(&arena);
    StepSignals signals;
    double predicted_seconds = 0;
    double last_progress = 0;
    int stalled_seconds = 0;  // since it was cancelled
  };

  const Runner run_;
  const Answerer answer_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Entry> entries_;  // the first one stays while it runs
};

}  // namespace tilewise
