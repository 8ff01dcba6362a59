// The process that the SDK runs in.
#pragma once

#include <optional>

#include "absl/status/status.h"
#include "tilewise/v1/service.pb.h"

namespace tilewise::internal {

// What lets a service on this host see that the process lives. Nothing if /proc cannot be read.
std::optional<v1::ClientProcess> ThisProcess();

// gRPC's threads do not survive a fork, and the child shares the parent's sockets. So once a
// process has opened a session, its forked children may neither use nor free any.

// To be called before this process uses gRPC. Fails as CheckProcess does.
absl::Status ClaimProcess();
// FAILED_PRECONDITION in such a child.
absl::Status CheckProcess();
bool InForkedChild();

}  // namespace tilewise::internal
