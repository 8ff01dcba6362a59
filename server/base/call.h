// A client's call as the gateway sees it, and the one way to wait on its behalf.
#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>

#include "absl/status/status.h"
#include "server/base/clock.h"
#include "server/base/mutex.h"

namespace tilewise::server {

class Call {
 public:
  virtual ~Call() = default;
  // The client has cancelled or gone, the deadline has passed, or the server is shutting down.
  virtual bool Ended() const = 0;
  // Ends the call, and with it a blocked read or write. Safe from any thread.
  virtual void Abort() = 0;
};

inline absl::Status CallEnded() { return absl::CancelledError("the call has ended"); }

// Waits until `ready()` or `deadline`, or fails when the call ends. `ready` runs under `lock`, and
// is not called again once it has returned true.
template <typename Predicate>
absl::Status Await(Lock& lock, std::condition_variable& changed, const Call& call, Predicate ready,
                   Clock::time_point deadline = kNever) {
  // A synchronous call can only be asked whether it has ended.
  constexpr auto kPollPeriod = std::chrono::milliseconds(100);
  while (!changed.wait_until(lock, std::min(deadline, Clock::now() + kPollPeriod), ready)) {
    if (call.Ended()) return CallEnded();
    if (Clock::now() >= deadline) break;
  }
  return absl::OkStatus();
}

}  // namespace tilewise::server
