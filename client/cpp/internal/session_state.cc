#include "client/cpp/internal/session_state.h"

#include <algorithm>
#include <random>
#include <utility>

#include "absl/time/clock.h"
#include "client/cpp/internal/messages.h"
#include "client/cpp/internal/recorder.h"

namespace tilewise::internal {
namespace {

constexpr int kMaxConnections = 64;
constexpr absl::Duration kCleanUpTimeout = absl::Seconds(3);
constexpr int kCleanUpAttempts = 3;
constexpr absl::Duration kCleanUpPause = absl::Milliseconds(50);
// A call that ends this long after its deadline was held up by a suspension of this process.
constexpr absl::Duration kLate = absl::Seconds(2);
// Lets the ids of dropped matrices gather, or leave with a job.
constexpr absl::Duration kReleaseDelay = absl::Milliseconds(50);
constexpr absl::Duration kIdleChannelTime = absl::Seconds(10);
// Keeps a request well under gRPC's message limit.
constexpr size_t kMaxReleasesPerCall = 50'000;

int DefaultConnections() {
  return std::clamp(static_cast<int>(std::thread::hardware_concurrency()) / 2, 2, 8);
}

// What a forked child gets in place of a call.
class RefusedStream final : public Stream {
 public:
  bool Write(const absl::Cord& /*message*/) override { return false; }
  void WriteLast(const absl::Cord& /*message*/) override {}
  void EndWrites() override {}
  std::optional<absl::Cord> Read() override { return std::nullopt; }
  absl::Status Finish() override { return CheckProcess(); }
};

}  // namespace

std::string NewRequestId() {
  thread_local std::random_device entropy;
  std::string id;
  for (int i = 0; i < 4; ++i) absl::StrAppend(&id, absl::Hex(entropy(), absl::kZeroPad8));
  return id;
}

absl::Status ExplainFirstCall(const std::string& address, const absl::Status& status) {
  if (!absl::IsUnavailable(status) && !absl::IsDeadlineExceeded(status) &&
      !absl::IsUnimplemented(status)) {
    return status;
  }
  return absl::UnavailableError(
      absl::StrCat("no Tilewise server answers at ", address,
                   "; check the address and the TLS settings, or start one with `tilewise serve`\n",
                   status.message()));
}

SessionState::SessionState(std::string address, const Endpoint& endpoint,
                           const SessionOptions& options)
    : address_(std::move(address)),
      connections_(options.connections > 0 ? options.connections : DefaultConnections()),
      job_timeout_(options.job_timeout),
      scratch_(options.scratch),
      precision_(options.precision),
      progress_(options.progress),
      transport_(Transport::Create(endpoint, connections_)),
      on_callers_stop_(options.stop, [this] { stop_.request_stop(); }),
      local_channels_(*transport_, endpoint.token, stop_.get_token()) {}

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
  std::shared_ptr<SessionState> state(new SessionState(address, endpoint, options),
                                      [](SessionState* ended) {
                                        if (!InForkedChild()) delete ended;
                                      });
  state->pool_ = std::move(pool);
  ASSIGN_OR_RETURN(const v1::Session session, state->OpenSession(options));
  state->id_ = session.id();
  if (!state->pool_) {
    const auto described = state->CallPatiently<v1::Pool>("GetPool", v1::GetPoolRequest());
    state->durable_ = described.ok() && described->durable();
  }
  state->keep_alive_ = std::thread(&SessionState::KeepAlive, state.get(), options.lease);
  state->recorder_ = std::make_unique<Recorder>(*state, options, state->stop_.get_token());
  return state;
}

absl::StatusOr<v1::Session> SessionState::OpenSession(const SessionOptions& options) {
  v1::OpenSessionRequest request;
  *request.mutable_lease() = ToProto(options.lease);
  if (const auto process = ThisProcess()) *request.mutable_process() = *process;
  absl::StatusOr<absl::Cord> response;
  absl::Time start;
  do {
    start = absl::Now();
    response = transport_->Call("OpenSession", request.SerializeAsCord(),
                                {options.stop, options.connect_timeout});
  } while (!response.ok() &&
           absl::Now() - start > std::max(options.connect_timeout, kLate) + kLate);
  RETURN_IF_ERROR(ExplainFirstCall(address_, response.status()));
  return Parse<v1::Session>(*response);
}

SessionState::~SessionState() { Close(); }

void SessionState::Close() {
  if (InForkedChild()) return;
  std::call_once(closed_, [this] {
    stop_.request_stop();
    if (keep_alive_.joinable()) keep_alive_.join();
    local_channels_.CloseIdle(-absl::InfiniteDuration());
    if (recorder_) recorder_->Join();
    if (id_ != 0 && !pool_) {
      v1::CloseSessionRequest request;
      request.set_session_id(id_);
      for (const uint64_t job_id : TakeSettled()) request.add_settled_jobs(job_id);
      CleanUp("CloseSession", request.SerializeAsCord());
    }
    pool_.reset();
  });
}

int SessionState::ConnectionsFor(int64_t bytes) const {
  return static_cast<int>(std::clamp<int64_t>(bytes / (2 * kTileBytes), 1, connections_));
}

std::unique_ptr<Stream> SessionState::OpenStream(std::string_view method, int connection) {
  if (InForkedChild()) return std::make_unique<RefusedStream>();
  return transport_->Open(method, {.stop = stop_.get_token(), .connection = connection});
}

void SessionState::CleanUp(std::string_view method, const absl::Cord& request) {
  if (InForkedChild()) return;
  // The first attempt may only find that the connection was dropped during a suspension.
  for (int attempt = 0; attempt < kCleanUpAttempts; ++attempt) {
    const auto response = transport_->Call(method, request, {.timeout = kCleanUpTimeout});
    if (!absl::IsUnavailable(response.status())) return;
    absl::SleepFor(kCleanUpPause);
  }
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
  if (InForkedChild()) return;
  {
    const std::scoped_lock lock(mutex_);
    if (--holders_[matrix_id] > 0) return;
    holders_.erase(matrix_id);
  }
  Release(matrix_id);
}

bool SessionState::DropIfLast(uint64_t matrix_id) {
  const std::scoped_lock lock(mutex_);
  return holders_[matrix_id] == 1 && holders_.erase(matrix_id) > 0;
}

void SessionState::Release(uint64_t matrix_id) {
  const std::scoped_lock lock(mutex_);
  released_.push_back(matrix_id);
  if (released_.size() == 1) changed_.notify_all();
}

v1::SubmitRequest SessionState::NewJob() {
  v1::SubmitRequest job;
  job.set_session_id(id_);
  job.set_scratch(scratch_);
  if (job_timeout_ && *job_timeout_ != absl::InfiniteDuration()) {
    *job.mutable_timeout() = ToProto(*job_timeout_);
  }
  // A job must not overtake the renewal that frees the memory it needs.
  const std::scoped_lock lock(renew_mutex_);
  for (const uint64_t id : DrainReleased()) job.add_release(id);
  for (const uint64_t id : TakeSettled()) job.add_settled_jobs(id);
  return job;
}

void SessionState::TakeBack(const v1::SubmitRequest& job) {
  for (const uint64_t id : job.release()) Release(id);
  for (const uint64_t id : job.settled_jobs()) Settle(id);
  // The service has kept the work for these matrices, if it heard of a stop while they were away.
  if (job.release_size() > 0) recorder_->DropUnwantedIfStopped();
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
  RETURN_IF_ERROR(CheckProcess());
  recorder_->Flush();
  for (int failures = 1;; ++failures) {
    absl::Status status = Renew(false);
    if (!absl::IsUnavailable(status) || !PauseBeforeRetry(failures)) return status;
  }
}

void SessionState::Settle(uint64_t job_id) {
  const std::scoped_lock lock(mutex_);
  settled_.push_back(job_id);
}

std::vector<uint64_t> SessionState::TakeSettled() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(settled_, {});
}

absl::Status SessionState::Renew(bool even_if_nothing_is_released) {
  const std::scoped_lock lock(renew_mutex_);
  const std::vector<uint64_t> released = DrainReleased();
  if (released.empty() && !even_if_nothing_is_released) return absl::OkStatus();
  v1::RenewSessionRequest request;
  request.set_session_id(id_);
  request.mutable_release()->Assign(released.begin(), released.end());
  absl::Status status = Call<v1::Session>("RenewSession", request).status();
  if (absl::IsUnavailable(status) || absl::IsCancelled(status)) {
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
    local_channels_.CloseIdle(kIdleChannelTime);
    delay = Renew(true).ok() ? kReleaseDelay : std::min(lease / 8, absl::Seconds(1));
  }
}

void SessionState::Report(const Progress& progress) {
  if (!progress_) return;
  const std::scoped_lock lock(progress_mutex_);
  progress_(progress);
}

}  // namespace tilewise::internal
