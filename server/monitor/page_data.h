// What the live page shows, as JSON. Each answer has a bounded size, and is copied under the
// gateway's mutex and printed outside it. Ids are strings, which JavaScript cannot round.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "server/gateway.h"

namespace tilewise::server {

// Says no more than the metrics do, so anyone may see it.
std::string TotalsJson(const Measurements& now, const CallTotals& calls);

// The pool, the user's running, next and latest jobs, and a page of their named matrices.
absl::StatusOr<std::string> OverviewJson(Gateway& gateway, User& user, uint64_t matrices_after);

// A job with its first steps.
absl::StatusOr<std::string> JobJson(Gateway& gateway, const User& user, uint64_t id);
absl::StatusOr<std::string> TraceJson(Gateway& gateway, const User& user, uint64_t id);

}  // namespace tilewise::server
