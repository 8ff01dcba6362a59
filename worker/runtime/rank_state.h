// What the threads of a configured rank share.
#pragma once

#include <span>
#include <string>

#include "absl/status/status.h"
#include "core/errors/cause.h"
#include "tilewise/v1/job.pb.h"
#include "worker/comm/communicator.h"
#include "worker/runtime/placement.h"

namespace tilewise {

struct RankState {
  Device& device;
  Communicator& communicator;
  PoolShape pool;
  std::string data_root;
  ShardStore shards;
  // The memory that is shared with the gateway; empty on another host.
  std::span<std::byte> mailboxes;
  Placement placement{device, pool, communicator.rank(), shards};
};

inline v1::JobError ToProto(const absl::Status& status) {
  v1::JobError error;
  error.set_code(static_cast<int>(status.code()));
  error.set_message(status.message());
  error.set_cause(static_cast<v1::ErrorCause>(CauseOf(status)));
  return error;
}

}  // namespace tilewise
