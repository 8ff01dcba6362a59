// The life of a rank: it joins its gateway, then serves it until the control stream ends.
#pragma once

#include "absl/status/status.h"
#include "worker/backend.h"
#include "worker/runtime/gateway_link.h"

namespace tilewise {

struct RankOptions {
  LinkAddress link;
  DeviceOptions device;
  CommunicatorOptions communicator;
};

// Returns only if the rank could not join, after telling the gateway why. Once it has joined, it
// ends the process itself, because its other threads may be inside a collective that will never
// return.
absl::Status RunRank(RankOptions options);

}  // namespace tilewise
