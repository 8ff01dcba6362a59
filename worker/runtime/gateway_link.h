// A rank's streams to its gateway. This hides gRPC from the rest of the rank.
#pragma once

#include <memory>
#include <string>

#include "tilewise/internal/link.pb.h"

namespace tilewise {

struct LinkAddress {
  std::string gateway;
  std::string token;
  std::string epoch;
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
};

using ControlStream = LinkStream<internal::ControlRequest, internal::ControlResponse>;
using DataStream = LinkStream<internal::DataRequest, internal::DataResponse>;

std::unique_ptr<ControlStream> OpenControlStream(const LinkAddress& address);
std::unique_ptr<DataStream> OpenDataStream(const LinkAddress& address);

}  // namespace tilewise
