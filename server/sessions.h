// Clients' sessions and their leases.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "server/call.h"

namespace tilewise::server {

// To every other owner, a session is as if it had never been. Not thread-safe.
class Sessions {
 public:
  static constexpr int kMaxPerOwner = 10'000;

  explicit Sessions(uint64_t first_id) : next_id_(first_id) {}

  absl::StatusOr<uint64_t> Open(const std::string& owner, Clock::duration lease);
  // A session that an earlier gateway had. Its lease starts afresh.
  void Restore(const std::string& owner, uint64_t id, Clock::duration lease);
  // Starts the lease afresh and returns its length.
  absl::StatusOr<Clock::duration> Renew(const std::string& owner, uint64_t id);
  void Close(uint64_t id);
  // Id 0, which stands for no session, is always open.
  absl::Status Check(const std::string& owner, uint64_t id) const;

  // A lease does not run out during a call that names its session.
  void BeginCall(const std::string& owner, uint64_t id);
  void EndCall(const std::string& owner, uint64_t id);

  // Owners and ids.
  std::vector<std::pair<std::string, uint64_t>> Expired(Clock::time_point now) const;
  int64_t size() const { return std::ssize(sessions_); }

 private:
  struct Session {
    std::string owner;
    Clock::duration lease{};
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
