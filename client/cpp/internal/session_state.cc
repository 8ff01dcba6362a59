#include "client/cpp/internal/session_state.h"

#include <algorithm>

#include "client/cpp/internal/messages.h"

namespace tilewise::internal {
namespace {

constexpr int kMaxConnections = 64;
constexpr absl::Duration kCleanUpTimeout = absl::Seconds(3);
// Lets the ids of dropped matrices gather, or leave with a job.
constexpr absl::Duration kReleaseDelay = absl::Milliseconds(50);
// Keeps a request well under gRPC's message limit.
constexpr size_t kMaxReleasesPerCall = 50'000;

int DefaultConnections() {
  return std::clamp(static_cast<int>(std::thread::hardware_concurrency()) / 2, 2, 8);
}

}  // namespace

SessionState::SessionState(std::string address, const Endpoint& endpoint,
                           const SessionOptions& options)
    : address_(std::move(address)),
      connections_(options.connections > 0 ? options.connections : DefaultConnections()),
      job_timeout_(options.job_timeout),
      scratch_(options.scratch),
      precision_(options.precision),
      progress_(options.progress),
      transport_(Transport::Create(endpoint, connections_)),
      on_callers_stop_(options.stop, [this] { stop_.request_stop(); }) {}

absl::StatusOr<std::shared_ptr<SessionState>> SessionState::Open(const std::string& address,
                                                                 const SessionOptions& options,
                                                                 std::unique_ptr<LocalPool> pool) {
  if (address.empty()) {
    return absl::InvalidArgumentError("the server's address is empty; give HOST:PORT or unix:PATH");
  }
  if (options.connections < 0 || options.connections > kMaxConnections) {
    return absl::InvalidArgumentError(absl::StrCat("`connections` is ", options.connections,
                                                   " but must be from 0 to ", kMaxConnections));
  }
  Endpoint endpoint{.target = address, .on_this_host = true};
  if (!pool) {
    ASSIGN_OR_RETURN(endpoint, ResolveEndpoint(address, options.credentials));
  }
  std::shared_ptr<SessionState> state(new SessionState(address, endpoint, options));
  state->pool_ = std::move(pool);

  v1::OpenSessionRequest request;
  *request.mutable_lease() = ToProto(options.lease);
  const absl::StatusOr<absl::Cord> response = state->transport_->Call(
      "OpenSession", request.SerializeAsCord(), {options.stop, options.connect_timeout});
  if (absl::IsUnavailable(response.status()) || absl::IsDeadlineExceeded(response.status()) ||
      absl::IsUnimplemented(response.status())) {
    return absl::UnavailableError(absl::StrCat(
        "no Tilewise server answers at ", address,
        "; check the address and the TLS settings, or start one with `tilewise serve`\n",
        response.status().message()));
  }
  RETURN_IF_ERROR(response.status());
  ASSIGN_OR_RETURN(const v1::Session session, Parse<v1::Session>(*response));
  state->id_ = session.id();
  if (!state->pool_) {
    const auto described = state->CallPatiently<v1::Pool>("GetPool", v1::GetPoolRequest());
    state->durable_ = described.ok() && described->durable();
  }
  state->keep_alive_ = std::thread(&SessionState::KeepAlive, state.get(), options.lease);
  return state;
}

void SessionState::Close() {
  std::call_once(closed_, [this] {
    stop_.request_stop();
    if (keep_alive_.joinable()) keep_alive_.join();
    if (id_ != 0 && !pool_) {
      v1::CloseSessionRequest request;
      request.set_session_id(id_);
      CleanUp("CloseSession", request.SerializeAsCord());
    }
    pool_.reset();
  });
}

int SessionState::ConnectionsFor(int64_t bytes) const {
  return static_cast<int>(std::clamp<int64_t>(bytes / (2 * kTileBytes), 1, connections_));
}

void SessionState::CleanUp(std::string_view method, const absl::Cord& request) {
  transport_->Call(method, request, {.timeout = kCleanUpTimeout}).IgnoreError();
}

void SessionState::CancelJobIfStopped(uint64_t job_id) {
  if (!stop_.stop_requested()) return;
  v1::CancelJobRequest request;
  request.set_job_id(job_id);
  CleanUp("CancelJob", request.SerializeAsCord());
}

bool SessionState::PauseBeforeRetry(int failures) {
  if (failures > (durable_ ? 100 : 8)) return false;
  const auto pause = std::chrono::milliseconds(10 << std::min(failures, durable_ ? 6 : 8));
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, stop_.get_token(), pause, [] { return false; });
  return true;
}

void SessionState::Hold(uint64_t matrix_id) {
  const std::scoped_lock lock(mutex_);
  ++holders_[matrix_id];
}

void SessionState::Drop(uint64_t matrix_id) {
  {
    const std::scoped_lock lock(mutex_);
    if (--holders_[matrix_id] > 0) return;
    holders_.erase(matrix_id);
  }
  Release(matrix_id);
}

void SessionState::Release(uint64_t matrix_id) {
  const std::scoped_lock lock(mutex_);
  released_.push_back(matrix_id);
  if (released_.size() == 1) changed_.notify_all();
}

std::vector<uint64_t> SessionState::TakeReleased() {
  // A job must not overtake the renewal that frees the memory it needs.
  const std::scoped_lock lock(renew_mutex_);
  return DrainReleased();
}

std::vector<uint64_t> SessionState::DrainReleased() {
  const std::scoped_lock lock(mutex_);
  const auto first = released_.end() - std::min(released_.size(), kMaxReleasesPerCall);
  std::vector<uint64_t> taken(first, released_.end());
  released_.erase(first, released_.end());
  // A job that was looked up again may have given an id a new holder.
  std::erase_if(taken, [this](uint64_t id) { return holders_.contains(id); });
  return taken;
}

absl::Status SessionState::FlushReleased() {
  for (int failures = 1;; ++failures) {
    absl::Status status = Renew(false);
    if (!absl::IsUnavailable(status) || !PauseBeforeRetry(failures)) return status;
  }
}

absl::Status SessionState::Renew(bool even_if_nothing_is_released) {
  const std::scoped_lock lock(renew_mutex_);
  const std::vector<uint64_t> released = DrainReleased();
  if (released.empty() && !even_if_nothing_is_released) return absl::OkStatus();
  v1::RenewSessionRequest request;
  request.set_session_id(id_);
  request.mutable_release()->Assign(released.begin(), released.end());
  absl::Status status = Call<v1::Session>("RenewSession", request).status();
  if (absl::IsUnavailable(status)) {
    for (const uint64_t id : released) Release(id);
  }
  return status;
}

void SessionState::KeepAlive(absl::Duration lease) {
  const std::stop_token stop = stop_.get_token();
  absl::Duration delay = kReleaseDelay;
  while (!stop.stop_requested()) {
    {
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, stop, absl::ToChronoMilliseconds(lease / 4),
                        [this] { return !released_.empty(); });
      changed_.wait_for(lock, stop, absl::ToChronoMilliseconds(delay), [] { return false; });
    }
    delay = Renew(true).ok() ? kReleaseDelay : std::min(lease / 8, absl::Seconds(1));
  }
}

void SessionState::Report(Progress progress) {
  if (!progress_) return;
  const std::scoped_lock lock(progress_mutex_);
  progress_(progress);
}

}  // namespace tilewise::internal
