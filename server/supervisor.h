// Keeps a pool running: launches it, watches it, and replaces it when it is lost.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include "absl/status/statusor.h"
#include "server/launcher.h"
#include "server/pool.h"

namespace tilewise::server {

// Works on a thread of its own. Thread-safe.
class Supervisor {
 public:
  Supervisor(PoolOptions pool, LaunchOptions launch, PoolObserver& observer)
      : pool_options_(std::move(pool)), launch_options_(std::move(launch)), observer_(observer) {}
  ~Supervisor() { Stop(); }

  void Start();
  // Returns when every process of the pool has ended.
  void Stop();
  // Whether the first pool started; nothing while it is starting. If it fails there is no second.
  std::optional<absl::Status> first_start() const;

  // The pool that a rank may join with these credentials.
  absl::StatusOr<std::shared_ptr<Pool>> Authenticate(std::string_view token, uint64_t epoch) const;

 private:
  void Supervise();
  // Runs one pool until it is lost. Returns how long it served, or nothing if it never did.
  std::optional<Clock::duration> RunPool(const std::shared_ptr<Pool>& pool,
                                         const std::string& token);
  bool stopping() const;

  const PoolOptions pool_options_;
  const LaunchOptions launch_options_;
  PoolObserver& observer_;

  mutable std::mutex mutex_;
  std::condition_variable stop_requested_;
  bool stopping_ = false;
  std::optional<absl::Status> first_start_;
  std::shared_ptr<Pool> pool_;
  std::string token_;
  std::thread thread_;
};

}  // namespace tilewise::server
