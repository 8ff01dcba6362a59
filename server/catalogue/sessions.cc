#include "server/catalogue/sessions.h"

#include "absl/strings/str_cat.h"
#include "server/catalogue/client_process.h"

namespace tilewise::server {
namespace {

absl::Status NoSession(uint64_t id) {
  return absl::NotFoundError(absl::StrCat(
      "there is no session ", id, ": it was closed, its lease ran out or it was never opened"));
}

}  // namespace

absl::Status Sessions::Open(SessionRecord& record) {
  if (counts_[record.owner] >= kMaxPerOwner) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the limit of ", kMaxPerOwner, " open sessions is reached; close some"));
  }
  record.id = next_id_;
  Restore(record);
  return absl::OkStatus();
}

void Sessions::Restore(const SessionRecord& record) {
  next_id_ = std::max(next_id_, record.id + 1);
  ++counts_[record.owner];
  sessions_[record.id] = {record};
  Touch(record.owner, record.id, 0);
}

absl::StatusOr<Clock::duration> Sessions::Renew(const std::string& owner, uint64_t id) {
  if (!Has(owner, id)) return NoSession(id);
  Touch(owner, id, 0);
  return sessions_.at(id).lease;
}

void Sessions::Close(uint64_t id) {
  const auto node = sessions_.extract(id);
  if (!node) return;
  expiries_.erase({node.mapped().expiry, id});
  --counts_[node.mapped().owner];
}

absl::Status Sessions::Check(const std::string& owner, uint64_t id) const {
  return id == 0 || Has(owner, id) ? absl::OkStatus() : NoSession(id);
}

void Sessions::BeginCall(const std::string& owner, uint64_t id) { Touch(owner, id, 1); }

void Sessions::EndCall(const std::string& owner, uint64_t id) { Touch(owner, id, -1); }

void Sessions::Postpone(Clock::duration time) {
  const Clock::time_point now = Clock::now();
  for (const auto& [expiry, id] : std::exchange(expiries_, {})) {
    Session& session = sessions_.at(id);
    session.expiry = std::min(expiry + time, now + session.lease);
    expiries_.emplace(session.expiry, id);
  }
}

std::vector<std::pair<std::string, uint64_t>> Sessions::Expired(Clock::time_point now) {
  std::vector<std::pair<std::string, uint64_t>> expired;
  for (auto next = expiries_.begin(); next != expiries_.end() && next->first <= now;) {
    const Session& session = sessions_.at((next++)->second);
    if (IsAlive(session.process)) {
      Touch(session.owner, session.id, 0);
    } else {
      expired.emplace_back(session.owner, session.id);
    }
  }
  return expired;
}

bool Sessions::Has(const std::string& owner, uint64_t id) const {
  const auto found = sessions_.find(id);
  return found != sessions_.end() && found->second.owner == owner;
}

void Sessions::Touch(const std::string& owner, uint64_t id, int more_calls) {
  if (!Has(owner, id)) return;
  Session& session = sessions_.at(id);
  expiries_.erase({session.expiry, id});
  session.calls += more_calls;
  session.expiry = Clock::now() + session.lease;
  if (session.calls == 0) expiries_.emplace(session.expiry, id);
}

}  // namespace tilewise::server
