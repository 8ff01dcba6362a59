// Who may call the service, and how much.
#pragma once

#include <atomic>
#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "server/base/call.h"

namespace tilewise::server {

inline constexpr int64_t kNoQuota = std::numeric_limits<int64_t>::max();

struct User {
  std::string name;                       // empty in a service without tokens
  std::atomic<int64_t> quota = kNoQuota;  // in bytes per rank
  std::atomic<int64_t> bytes_uploaded = 0;
  std::atomic<int64_t> bytes_downloaded = 0;

  // Guarded by the mutex of `Users`.
  int calls = 0;
  Clock::time_point paid_until;  // each call moves it on by its share of a second
};

// A call whose user is known.
class UserCall : public Call {
 public:
  virtual User& user() const = 0;
  const std::string& owner() const { return user().name; }
};

struct CallTotals {
  int64_t in_progress = 0;
  int64_t admitted = 0;
  int64_t unauthenticated = 0;
  int64_t limited = 0;
  int64_t bytes_uploaded = 0;
  int64_t bytes_downloaded = 0;
};

// Owns the users, which last as long as it does. Keeps digests of tokens, never tokens.
// Thread-safe.
class Users {
 public:
  static constexpr int kMaxCalls = 1000;
  static constexpr int kMaxCallsPerUser = 768;

  // Until `Load` succeeds, every caller is the one nameless user.
  Users(int64_t calls_per_second, std::vector<std::string> operators)
      : calls_per_second_(calls_per_second), operators_(std::move(operators)) {}

  // Replaces the tokens and quotas with those of a token file, or fails and changes nothing. Makes
  // each user's folder in `data_root`, unless that is empty. Returns the number of users.
  absl::StatusOr<int> Load(const std::string& path, const std::string& data_root);

  // `authorization` is the call's metadata of that name.
  absl::StatusOr<User*> Authenticate(std::string_view authorization);
  // PERMISSION_DENIED unless the user may stop the service.
  absl::Status CheckOperator(const User& user) const;
  // Counts a call against the limits, which refuse it unless it is `essential`. After OK, call
  // `EndCall`.
  absl::Status BeginCall(User& user, bool essential);
  // For each request of a stream that may last for days. It fails if the token is no longer the
  // user's, and waits if the user's requests come too fast.
  absl::Status ContinueCall(User& user, std::string_view authorization);
  void EndCall(User& user);

  CallTotals totals() const;

 private:
  absl::Status CheckLimits(User& user) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const int64_t calls_per_second_;
  const std::vector<std::string> operators_;
  mutable Mutex mutex_;
  std::map<std::string, User> users_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string, User*> by_digest_ ABSL_GUARDED_BY(mutex_);
  CallTotals totals_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tilewise::server
