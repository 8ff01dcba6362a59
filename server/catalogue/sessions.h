// Clients' sessions and their leases.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "server/base/call.h"
#include "tilewise/v1/service.pb.h"

namespace tilewise::server {

struct SessionRecord {
  uint64_t id = 0;
  std::string owner;
  Clock::duration lease{};
  v1::ClientProcess process;  // the lease does not run out while it lives
};

// To every other owner, a session is as if it had never been. Not thread-safe.
class Sessions {
 public:
  static constexpr int kMaxPerOwner = 10'000;

  explicit Sessions(uint64_t first_id) : next_id_(first_id) {}

  // Assigns the id.
  absl::Status Open(SessionRecord& record);
  // A session that an earlier gateway had. Its lease starts afresh.
  void Restore(const SessionRecord& record);
  // Starts the lease afresh and returns its length.
  absl::StatusOr<Clock::duration> Renew(const std::string& owner, uint64_t id);
  void Close(uint64_t id);
  // Id 0, which stands for no session, is always open.
  absl::Status Check(const std::string& owner, uint64_t id) const;

  // A lease does not run out during a call that names its session.
  void BeginCall(const std::string& owner, uint64_t id);
  void EndCall(const std::string& owner, uint64_t id);

  // Gives every lease so much more time, up to its whole length.
  void Postpone(Clock::duration time);
  // The owners and ids of the sessions that should end. Renews those whose processes live.
  std::vector<std::pair<std::string, uint64_t>> Expired(Clock::time_point now);
  int64_t size() const { return std::ssize(sessions_); }

 private:
  struct Session : SessionRecord {
    Clock::time_point expiry;
    int calls = 0;
  };

  bool Has(const std::string& owner, uint64_t id) const;
  void Touch(const std::string& owner, uint64_t id, int more_calls);

  uint64_t next_id_;
  std::map<uint64_t, Session> sessions_;
  std::map<std::string, int> counts_;
  std::set<std::pair<Clock::time_point, uint64_t>> expiries_;
};

}  // namespace tilewise::server
