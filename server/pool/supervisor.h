// Keeps a pool running: launches it, watches it, and replaces it when it is lost.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <thread>

#include "absl/status/statusor.h"
#include "server/pool/launcher.h"
#include "server/pool/pool.h"

namespace tilewise::server {

// Works on a thread of its own. Thread-safe.
class Supervisor {
 public:
  Supervisor(PoolOptions pool, LaunchOptions launch, PoolObserver& observer)
      : pool_options_(std::move(pool)), launch_options_(std::move(launch)), observer_(observer) {}
  ~Supervisor() { Stop(); }

  // `link_address` is what launched ranks dial. Unless it is `persistent`, there is no second try
  // if the first pool does not start.
  void Start(const std::string& link_address, bool persistent);
  // Returns when every process of the pool has ended.
  void Stop();
  // Whether the first pool started; nothing while it is starting.
  std::optional<absl::Status> first_start() const;

  // See core/link/link_proof.h. UNAVAILABLE between pools.
  absl::StatusOr<internal::GreetResponse> Greet(std::string_view nonce) const;
  // The pool that a rank may join with these credentials.
  absl::StatusOr<std::shared_ptr<Pool>> Authenticate(int rank, std::string_view nonce,
                                                     std::string_view proof);

 private:
  void Supervise(bool persistent);
  // Runs one pool until it is lost. Returns how long it served, or nothing if it never did.
  std::optional<Clock::duration> RunPool(const std::shared_ptr<Pool>& pool,
                                         const std::string& challenge);
  bool stopping() const;

  const PoolOptions pool_options_;
  LaunchOptions launch_options_;
  PoolObserver& observer_;

  mutable Mutex mutex_;
  std::condition_variable stop_requested_;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<absl::Status> first_start_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<Pool> pool_ ABSL_GUARDED_BY(mutex_);
  std::string challenge_ ABSL_GUARDED_BY(mutex_);
  std::set<std::string> used_nonces_ ABSL_GUARDED_BY(mutex_);
  std::thread thread_;
};

}  // namespace tilewise::server
