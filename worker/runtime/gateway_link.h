// A rank's streams to its gateway. This hides gRPC from the rest of the rank.
#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "tilewise/internal/link.pb.h"

namespace tilewise {

struct LinkAddress {
  std::string gateway;
  std::string secret;
  // The challenge of the one pool to join. Empty joins whichever is starting.
  std::string pool;
  std::chrono::seconds patience{60};
  int rank = 0;
};

// A two-way stream on a connection of its own. One thread reads; any thread may write.
template <typename Outgoing, typename Incoming>
class LinkStream {
 public:
  virtual ~LinkStream() = default;

  // Both return false once the stream has ended.
  virtual bool Read(Incoming& message) = 0;
  virtual bool Write(const Outgoing& message) = 0;
  // Why the stream has ended. Call it once, after `Read` has returned false.
  virtual absl::Status Finish() = 0;
};

using ControlStream = LinkStream<internal::ControlRequest, internal::ControlResponse>;
using DataStream = LinkStream<internal::DataRequest, internal::DataResponse>;

// Both fail unless the gateway proves that it knows the secret. This one waits for a gateway that
// is not there yet, unless it knows its pool, and then sets `address.pool`.
absl::StatusOr<std::unique_ptr<ControlStream>> OpenControlStream(LinkAddress& address);
absl::StatusOr<std::unique_ptr<DataStream>> OpenDataStream(LinkAddress address);

// A gateway's host can vanish without closing its connections. This blocks until it has, and says
// so. A link within one host needs no watching, and gets OK at once.
absl::Status WatchGatewayHost(const LinkAddress& address);

}  // namespace tilewise
