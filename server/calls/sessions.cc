#include "server/calls/sessions.h"

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"

namespace tilewise::server {
namespace {

constexpr auto kMinLease = std::chrono::seconds(1);
constexpr auto kDefaultLease = std::chrono::seconds(60);
constexpr auto kMaxLease = std::chrono::hours(24);
constexpr size_t kMaxBootIdBytes = 64;

v1::Session DescribeSession(uint64_t id, Clock::duration lease) {
  v1::Session session;
  session.set_id(id);
  *session.mutable_lease() = ToDuration(lease);
  return session;
}

}  // namespace

absl::StatusOr<v1::Session> OpenSession(Gateway& gateway, const v1::OpenSessionRequest& request,
                                        UserCall& call) {
  Clock::duration lease = kDefaultLease;
  if (request.has_lease()) {
    const absl::StatusOr<Clock::duration> asked = ParseDuration(request.lease(), "lease");
    if (!asked.ok() || *asked < kMinLease || *asked > kMaxLease) {
      return absl::InvalidArgumentError(absl::StrCat("the lease is ", request.lease().seconds(),
                                                     " s; it must be from 1 second to 1 day"));
    }
    lease = *asked;
  }
  if (request.process().boot_id().size() > kMaxBootIdBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("the boot_id has more than ", kMaxBootIdBytes, " bytes"));
  }
  SessionRecord session{.owner = call.owner(), .lease = lease, .process = request.process()};
  session.process.DiscardUnknownFields();
  const Gateway::Change state(gateway);
  RETURN_IF_ERROR(state->sessions.Open(session));
  state->store->OnSessionChanged(session.id, session);
  return DescribeSession(session.id, lease);
}

absl::StatusOr<v1::Session> RenewSession(Gateway& gateway, const v1::RenewSessionRequest& request,
                                         UserCall& call) {
  const Gateway::Change state(gateway);
  ASSIGN_OR_RETURN(const Clock::duration lease,
                   state->sessions.Renew(call.owner(), request.session_id()));
  for (const uint64_t id : request.release())
    state->catalogue.Release(call.owner(), request.session_id(), id);
  return DescribeSession(request.session_id(), lease);
}

absl::Status CloseSession(Gateway& gateway, const v1::CloseSessionRequest& request,
                          UserCall& call) {
  const Gateway::Change state(gateway);
  RETURN_IF_ERROR(state->sessions.Renew(call.owner(), request.session_id()).status());
  for (const uint64_t id : request.settled_jobs()) state->jobs.Settle(call.owner(), id);
  state->EndSession(call.owner(), request.session_id());
  return absl::OkStatus();
}

}  // namespace tilewise::server
