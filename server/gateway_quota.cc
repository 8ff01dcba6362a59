// A user's quota counts their matrices, those that are deleted but still in use, and the temporary
// memory of all their unfinished jobs.
#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "server/gateway.h"

namespace tilewise::server {
namespace {

// How long work waits for memory that the user's other sessions hold.
constexpr auto kMaxWaitForOthers = std::chrono::seconds(5);

}  // namespace

int64_t Gateway::QuotaUsed(const std::string& owner) const {
  return catalogue_.bytes(owner) + catalogue_.lingering_bytes(owner) +
         scheduler_.temporary_bytes(owner);
}

absl::Status Gateway::CheckQuota(const User& user, int64_t bytes, std::string_view what) const {
  const int64_t quota = user.quota;
  const int64_t used = QuotaUsed(user.name);
  if (bytes <= quota - used) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      what, " needs ", bytes, " bytes per rank but ", user.name, " holds ", used, " of a quota of ",
      quota, ", ", used - catalogue_.bytes(user.name),
      " of them in unfinished jobs and transfers; wait for those, or delete matrices"));
}

absl::Status Gateway::AwaitQuota(Lock& lock, const UserCall& call, uint64_t session_id,
                                 int64_t bytes, std::string_view what, Clock::time_point deadline) {
  Clock::time_point patience = Clock::now() + kMaxWaitForOthers;
  absl::Status fits;
  RETURN_IF_ERROR(AwaitChange(lock, call, [&] {
    fits = catalogue_.CheckQuota(call.user(), 0, bytes, what);
    if (!fits.ok()) return true;  // waiting cannot help
    // A loop that runs ahead of the pool is held back, not refused.
    if (session_id != 0 && scheduler_.HasJobs(call.owner(), session_id)) {
      patience = Clock::now() + kMaxWaitForOthers;
    }
    fits = CheckQuota(call.user(), bytes, what);
    return fits.ok() || Clock::now() >= std::min(patience, deadline);
  }));
  return fits;
}

}  // namespace tilewise::server
