#include "server/calls/quota.h"

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"

namespace tilewise::server {
namespace {

// How long work waits for memory that the user's other sessions hold.
constexpr auto kMaxWaitForOthers = std::chrono::seconds(5);

}  // namespace

int64_t QuotaUsed(const Gateway::Access& state, const std::string& owner) {
  return state->catalogue.bytes(owner) + state->catalogue.lingering_bytes(owner) +
         state->jobs.queue().temporary_bytes(owner);
}

absl::Status CheckQuota(const Gateway::Access& state, const User& user, int64_t bytes,
                        std::string_view what) {
  const int64_t quota = user.quota;
  const int64_t used = QuotaUsed(state, user.name);
  if (bytes <= quota - used) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      what, " needs ", bytes, " bytes per rank but ", user.name, " holds ", used, " of a quota of ",
      quota, ", ", used - state->catalogue.bytes(user.name),
      " of them in unfinished jobs and transfers; wait for those, or delete matrices"));
}

absl::Status AwaitQuota(Gateway::Access& state, const UserCall& call, uint64_t session_id,
                        int64_t bytes, std::string_view what, Clock::time_point deadline) {
  Clock::time_point patience = Clock::now() + kMaxWaitForOthers;
  absl::Status fits;
  RETURN_IF_ERROR(state.Await(call, [&] {
    fits = state->catalogue.CheckQuota(call.user(), 0, bytes, what);
    if (!fits.ok()) return true;  // waiting cannot help
    // A loop that runs ahead of the pool is held back, not refused.
    if (session_id != 0 && !state->jobs.queue().lane(call.owner(), session_id).empty()) {
      patience = Clock::now() + kMaxWaitForOthers;
    }
    fits = CheckQuota(state, call.user(), bytes, what);
    return fits.ok() || Clock::now() >= std::min(patience, deadline);
  }));
  return fits;
}

}  // namespace tilewise::server
