// Clients' sessions and their leases.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "server/call.h"

namespace tilewise::server {

// Not thread-safe.
class Sessions {
 public:
  explicit Sessions(uint64_t first_id) : next_id_(first_id) {}

  uint64_t Open(Clock::duration lease);
  // Starts the lease afresh and returns its length.
  absl::StatusOr<Clock::duration> Renew(uint64_t id);
  void Close(uint64_t id);
  // Id 0, which stands for no session, is always open.
  absl::Status Check(uint64_t id) const;

  // A lease does not run out during a call that names its session.
  void BeginCall(uint64_t id);
  void EndCall(uint64_t id);

  std::vector<uint64_t> Expired(Clock::time_point now) const;

 private:
  struct Session {
    Clock::duration lease{};
    Clock::time_point expiry;
    int calls = 0;
  };

  void Touch(uint64_t id, int more_calls);

  uint64_t next_id_;
  std::map<uint64_t, Session> sessions_;
  std::set<std::pair<Clock::time_point, uint64_t>> expiries_;
};

}  // namespace tilewise::server
