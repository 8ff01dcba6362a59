// A user's quota counts their matrices, those that are deleted but still in use, and the temporary
// memory of all their unfinished jobs.
#pragma once

#include "server/gateway.h"

namespace tilewise::server {

// In bytes per rank.
int64_t QuotaUsed(const Gateway::Access& state, const std::string& owner);
// RESOURCE_EXHAUSTED unless the bytes fit in the user's quota. `what` starts the message.
absl::Status CheckQuota(const Gateway::Access& state, const User& user, int64_t bytes,
                        std::string_view what);
// The same, after waiting for the user's work in progress to give its memory back.
absl::Status AwaitQuota(Gateway::Access& state, const UserCall& call, uint64_t session_id,
                        int64_t bytes, std::string_view what, Clock::time_point deadline = kNever);

}  // namespace tilewise::server
