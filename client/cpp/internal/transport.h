// Carries serialized messages to the service and back. The only user of gRPC in the SDK.
#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/time/time.h"
#include "client/cpp/internal/endpoint.h"

namespace tilewise::internal {

struct CallOptions {
  // A stop request ends the call with CANCELLED.
  std::stop_token stop;
  absl::Duration timeout = absl::InfiniteDuration();
  int connection = 0;
};

// One streaming call, used by one thread. Destroying it before Finish cancels it. Messages share
// their bytes with gRPC and are not copied.
class Stream {
 public:
  virtual ~Stream() = default;

  // False once the call has ended.
  virtual bool Write(const absl::Cord& message) = 0;
  virtual void WriteLast(const absl::Cord& message) = 0;
  virtual void EndWrites() = 0;
  // Nothing once the call has ended.
  virtual std::optional<absl::Cord> Read() = 0;
  // Passes over the messages that are left, and returns the call's status.
  virtual absl::Status Finish() = 0;
};

// A set of connections to one service, each made at its first use. Thread-safe. A method is
// one of TilewiseService, or a whole path.
class Transport {
 public:
  static std::unique_ptr<Transport> Create(const Endpoint& endpoint, int connections);
  virtual ~Transport() = default;

  virtual absl::StatusOr<absl::Cord> Call(std::string_view method, const absl::Cord& request,
                                          const CallOptions& options) = 0;
  virtual std::unique_ptr<Stream> Open(std::string_view method, const CallOptions& options) = 0;
};

}  // namespace tilewise::internal
