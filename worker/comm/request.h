// An operation in flight between ranks.
#pragma once

#include <memory>
#include <utility>

#include "absl/status/status.h"

namespace tilewise {

// Move-only. Destroying or overwriting one waits for it and drops its error, so declare a request
// after the buffers that it uses. It must not outlive its communicator.
class [[nodiscard]] Request {
 public:
  class Pending {
   public:
    virtual ~Pending() = default;
    // Called exactly once.
    virtual absl::Status Wait() = 0;
  };

  // One that has already ended.
  Request() = default;
  explicit Request(absl::Status status) : status_(std::move(status)) {}

  explicit Request(std::unique_ptr<Pending> pending) : pending_(std::move(pending)) {}
  Request(Request&&) = default;
  Request& operator=(Request&& other) noexcept {
    Wait().IgnoreError();
    pending_ = std::move(other.pending_);
    status_ = std::move(other.status_);
    return *this;
  }
  ~Request() { Wait().IgnoreError(); }

  // Orders later work on the main stream after the operation, which may or may not block the host.
  // Further calls return the same status.
  absl::Status Wait() {
    if (pending_) status_ = std::exchange(pending_, nullptr)->Wait();
    return status_;
  }

 private:
  std::unique_ptr<Pending> pending_;
  absl::Status status_;
};

}  // namespace tilewise
