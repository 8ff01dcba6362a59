#include "server/sessions.h"

#include "absl/strings/str_cat.h"

namespace tilewise::server {
namespace {

absl::Status NoSession(uint64_t id) {
  return absl::NotFoundError(absl::StrCat(
      "there is no session ", id, ": it was closed, its lease ran out or it was never opened"));
}

}  // namespace

uint64_t Sessions::Open(Clock::duration lease) {
  const uint64_t id = next_id_++;
  sessions_[id].lease = lease;
  Touch(id, 0);
  return id;
}

absl::StatusOr<Clock::duration> Sessions::Renew(uint64_t id) {
  if (!sessions_.contains(id)) return NoSession(id);
  Touch(id, 0);
  return sessions_.at(id).lease;
}

void Sessions::Close(uint64_t id) {
  if (const auto node = sessions_.extract(id)) expiries_.erase({node.mapped().expiry, id});
}

absl::Status Sessions::Check(uint64_t id) const {
  return id == 0 || sessions_.contains(id) ? absl::OkStatus() : NoSession(id);
}

void Sessions::BeginCall(uint64_t id) { Touch(id, 1); }

void Sessions::EndCall(uint64_t id) { Touch(id, -1); }

std::vector<uint64_t> Sessions::Expired(Clock::time_point now) const {
  std::vector<uint64_t> expired;
  for (const auto& [expiry, id] : expiries_) {
    if (expiry > now) break;
    expired.push_back(id);
  }
  return expired;
}

void Sessions::Touch(uint64_t id, int more_calls) {
  const auto found = sessions_.find(id);
  if (found == sessions_.end()) return;
  Session& session = found->second;
  expiries_.erase({session.expiry, id});
  session.calls += more_calls;
  session.expiry = Clock::now() + session.lease;
  if (session.calls == 0) expiries_.emplace(session.expiry, id);
}

}  // namespace tilewise::server
