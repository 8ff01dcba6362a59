// A session's channels to a service on this host.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"

namespace tilewise::internal {

class LocalChannel;
class Transport;

// Opens channels as transfers need them, and keeps them for the next. Thread-safe.
class LocalChannels {
 public:
  LocalChannels(Transport& transport, std::string token, std::stop_token stop);
  ~LocalChannels();

  // Runs a transfer of `bytes` on a channel. Returns nothing if it is to go through gRPC instead.
  std::optional<absl::Status> Use(int64_t bytes,
                                  absl::FunctionRef<absl::Status(LocalChannel&)> transfer);
  // Frees the memory of the channels that have been unused for `time`.
  void CloseIdle(absl::Duration time);

 private:
  struct Idle {
    std::unique_ptr<LocalChannel> channel;
    absl::Time since;
  };

  std::unique_ptr<LocalChannel> Take();

  Transport& transport_;
  const std::string token_;
  const std::stop_token stop_;
  std::mutex mutex_;
  std::vector<Idle> idle_;
  absl::Time next_try_;
};

}  // namespace tilewise::internal
