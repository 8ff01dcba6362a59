#include "server/pool/supervisor.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/link/link_proof.h"
#include "server/monitor/log.h"

namespace tilewise::server {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;

// Time is counted in ticks, so that a gateway that was itself suspended blames no rank.
constexpr auto kTick = 500ms;
constexpr auto kFirstBackOff = 100ms;
constexpr auto kMaxBackOff = 10s;
constexpr auto kStableLifetime = 10s;  // a pool that lasted this long resets the back-off

}  // namespace

void Supervisor::Start(const std::string& link_address, bool persistent) {
  launch_options_.rank_arguments.push_back("--gateway=" + link_address);
  thread_ = std::thread(&Supervisor::Supervise, this, persistent);
}

void Supervisor::Stop() {
  {
    const MutexLock lock(mutex_);
    stopping_ = true;
    if (pool_) pool_->Lose("the service is stopping");
  }
  stop_requested_.notify_all();
  if (thread_.joinable()) thread_.join();
}

bool Supervisor::stopping() const {
  const MutexLock lock(mutex_);
  return stopping_;
}

std::optional<absl::Status> Supervisor::first_start() const {
  const MutexLock lock(mutex_);
  return first_start_;
}

absl::StatusOr<internal::GreetResponse> Supervisor::Greet(std::string_view nonce) const {
  const MutexLock lock(mutex_);
  if (!pool_ || pool_->loss()) return absl::UnavailableError("the gateway is between pools");
  internal::GreetResponse response;
  response.set_challenge(challenge_);
  response.set_proof(GatewayProof(launch_options_.secret, challenge_, nonce));
  return response;
}

absl::StatusOr<std::shared_ptr<Pool>> Supervisor::Authenticate(int rank, std::string_view nonce,
                                                               std::string_view proof) {
  const MutexLock lock(mutex_);
  if (pool_ &&
      EqualInConstantTime(proof, RankProof(launch_options_.secret, challenge_, nonce, rank)) &&
      used_nonces_.emplace(nonce).second) {
    return pool_;
  }
  return absl::UnauthenticatedError("the proof is wrong, used or for an earlier pool");
}

void Supervisor::Supervise(bool persistent) {
  Clock::duration back_off = kFirstBackOff;
  for (uint64_t epoch = 1;; ++epoch) {
    const auto pool = std::make_shared<Pool>(pool_options_, epoch, observer_);
    const std::string challenge = NewSecret();
    MutexLock lock(mutex_);
    if (stopping_) return;
    pool_ = pool;
    challenge_ = challenge;
    used_nonces_.clear();
    lock.unlock();

    const std::optional<Clock::duration> served = RunPool(pool, challenge);
    const std::string cause = *pool->loss();
    if (stopping()) return;
    if (!served) observer_.OnStartFailed(cause);
    if (epoch == 1 && !served) {
      lock.lock();
      first_start_ = absl::UnavailableError(absl::StrCat("the pool cannot start: ", cause));
      lock.unlock();
      if (!persistent) return;
    }
    // Waiting for ranks that others start costs nothing.
    if (launch_options_.program == "none" || (served && *served >= kStableLifetime))
      back_off = kFirstBackOff;
    Log({Level::kWarning, "pool_lost",
         absl::StrCat("pool ", epoch, served ? " was lost: " : " did not start: ", cause,
                      "; restarting")});
    lock.lock();
    stop_requested_.wait_for(lock, back_off,
                             [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return stopping_; });
    back_off = std::min<Clock::duration>(2 * back_off, kMaxBackOff);
  }
}

std::optional<Clock::duration> Supervisor::RunPool(const std::shared_ptr<Pool>& pool,
                                                   const std::string& challenge) {
  const absl::StatusOr<std::unique_ptr<Launcher>> started =
      Launcher::Start(launch_options_, pool->size(), challenge);
  if (!started.ok()) {
    pool->Lose(std::string(started.status().message()));
    return std::nullopt;
  }
  Launcher& launcher = **started;

  std::optional<Clock::duration> served;
  for (Clock::duration waited{}; !pool->loss(); waited += kTick) {
    pool->Wait(kTick, /*until_ready=*/!served);
    if (const std::optional<std::string> exit = launcher.Exit()) {
      pool->Lose(*exit);
    } else if (served) {
      *served += kTick;
      pool->CheckHeartbeats(kTick);
    } else if (pool->ready()) {
      served.emplace();
      observer_.OnPoolReady(pool);
      if (pool->epoch() > 1) {
        Log({Level::kInfo, "pool_ready", absl::StrCat("pool ", pool->epoch(), " is ready")});
      } else {
        const MutexLock lock(mutex_);
        first_start_ = absl::OkStatus();
      }
    } else if (waited >= launch_options_.start_timeout) {
      pool->Lose(
          absl::StrCat(pool->Laggards(), " within ", launch_options_.start_timeout.count(), " s"));
    }
  }

  if (served) observer_.OnPoolLost(*pool->loss());
  pool->Close(stopping() ? absl::OkStatus() : absl::AbortedError(*pool->loss()));
  if (served && stopping()) launcher.AwaitExit(2s);  // ranks leave when their streams end
  launcher.Kill(pool->pids());
  return served;
}

}  // namespace tilewise::server
