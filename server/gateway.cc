#include "server/gateway.h"

#include <unistd.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "core/link/link.h"
#include "core/status_macros.h"
#include "server/store/durable_store.h"

namespace tilewise::server {
namespace {

constexpr auto kLongestGapWhileRunning = std::chrono::milliseconds(500);
constexpr int kFailedStartsBeforeRefusing = 3;

}  // namespace

GatewayState::GatewayState(GatewaySync& sync, const std::string& state_folder)
    : store(state_folder.empty()
                ? std::make_unique<Store>()
                : std::make_unique<DurableStore>(
                      GatewayParts{sync, catalogue, sender, residency, jobs, scheduler},
                      state_folder)),
      residency(sync, catalogue, sender, *store) {}

absl::Status GatewayState::CheckOpen() const {
  return stopping ? absl::UnavailableError("the service is stopping") : absl::OkStatus();
}

v1::Pool GatewayState::DescribePool() const {
  v1::Pool pool;
  pool.set_state(sender.pool() ? v1::POOL_STATE_READY : v1::POOL_STATE_STARTING);
  if (stopping) pool.set_state(v1::POOL_STATE_STOPPING);
  pool.set_epoch(epoch);
  pool.set_failed_starts(failed_starts);
  pool.set_last_failure(last_failure);
  if (sender.pool()) sender.pool()->Describe(pool);
  if (shape) {
    pool.set_grid_rows(shape->grid.rows);
    pool.set_grid_cols(shape->grid.cols);
    pool.set_block_size(shape->block);
  }
  pool.set_version(kVersion);
  pool.set_gateway_pid(getpid());
  pool.set_durable(store->durable());
  pool.set_matrices(catalogue.size());
  pool.set_active_jobs(std::ssize(jobs.unfinished()));
  pool.set_reserved_bytes_per_rank(residency.used());
  return pool;
}

void GatewayState::EndSession(const std::string& owner, uint64_t id) {
  sessions.Close(id);
  store->OnSessionChanged(id, std::nullopt);
  scheduler.CancelUnwanted(owner, id);
  catalogue.ReleaseAll(owner, id);
}

absl::Status Gateway::Access::Await(const Call& call, absl::FunctionRef<bool()> ready) {
  poller_.reset();
  const Access& state = *this;
  RETURN_IF_ERROR(server::Await(lock_, gateway_.sync_.changed, call,
                                [&] { return !state->refusal.ok() || (state->shape && ready()); }));
  return state->refusal;
}

absl::Status Gateway::Access::AwaitResult(const Call& call, const Matrix& matrix,
                                          Clock::time_point deadline) {
  poller_.reset();
  const Access& state = *this;
  const auto ended = [&] { return state->stopped || matrix.state != v1::MATRIX_STATE_PENDING; };
  RETURN_IF_ERROR(server::Await(lock_, gateway_.sync_.changed, call, ended, deadline));
  return state->stopped ? state->refusal : matrix.error;
}

absl::Status Gateway::Access::AwaitMemory(const Call& call, const std::vector<Matrix*>& matrices,
                                          int64_t bytes) {
  const Access& state = *this;
  while (true) {
    for (const Matrix* matrix : matrices) RETURN_IF_ERROR(matrix->error);
    const std::shared_ptr<Claim> claim = state->residency.Ask(matrices, bytes);
    const absl::Cleanup drop = [&] { state->residency.Drop(*claim); };
    RETURN_IF_ERROR(Await(call, [&] { return claim->answered(); }));
    RETURN_IF_ERROR(claim->error);
    if (claim->pool == state->sender.pool()) return absl::OkStatus();
  }
}

void Gateway::Access::ExpectAnswer() {
  const std::shared_ptr<Pool>& pool = (*this)->sender.pool();
  if (pool && !poller_ && gateway_.spinners_ == 0) poller_.emplace(pool);
}

void Gateway::Access::Spin(absl::FunctionRef<bool()> ready) {
  ExpectAnswer();
  if (!poller_) return;
  ++gateway_.spinners_;
  const auto end = std::chrono::steady_clock::now() + SpinTime((*this)->shape->device.own_memory);
  for (bool changed = true; changed && !ready() && std::chrono::steady_clock::now() < end;) {
    const uint64_t seen = gateway_.changes_;
    lock_.unlock();
    changed = SpinUntil(end, [&] {
      poller_->Poll();
      return gateway_.changes_ != seen;
    });
    lock_.lock();
  }
  --gateway_.spinners_;
  poller_.reset();
}

absl::Status Gateway::Access::Record() {
  gateway_.Settle();
  return (*this)->store->record_error();
}

Resident Gateway::Access::Adopt(Matrix& matrix, int upload_streams) {
  const Access& state = *this;
  state->catalogue.CountUploadStreams(matrix, upload_streams);
  const int users = matrix.on_ranks() ? 1 : 0;
  matrix.memory.users += users;
  const auto unpin = [gateway = &gateway_, upload_streams, users](Matrix* pinned) {
    const Change later(*gateway);
    pinned->memory.users -= users;
    later->catalogue.CountUploadStreams(*pinned, -upload_streams);
    later->catalogue.Unpin(*pinned);
  };
  return {matrix.on_ranks() ? state->sender.pool() : nullptr, matrix.id, matrix.spec,
          std::shared_ptr<Matrix>(&matrix, unpin), matrix.generation};
}

Gateway::Change::Change(Gateway& gateway, std::string owner, uint64_t session_id)
    : Access(gateway), owner_(std::move(owner)), session_id_(session_id) {
  (*this)->sessions.BeginCall(owner_, session_id_);
}

Gateway::Change::~Change() {
  (*this)->sessions.EndCall(owner_, session_id_);
  gateway_.Settle(late_record_);
}

Gateway::Gateway(std::string data_root, const std::string& state_folder)
    : data_root_(std::move(data_root)), state_(sync_, state_folder) {}

absl::StatusOr<std::unique_ptr<Gateway>> Gateway::Open(std::string data_root,
                                                       const std::string& state_folder) {
  std::unique_ptr<Gateway> gateway(new Gateway(std::move(data_root), state_folder));
  const Access state(*gateway);
  const absl::StatusOr<std::vector<SessionRecord>> sessions = state->store->Load();
  RETURN_IF_ERROR(Prefixed(absl::StrCat("cannot use the state directory ", state_folder, ": "),
                           sessions.status()));
  for (const SessionRecord& session : *sessions) state->sessions.Restore(session);
  gateway->Settle();
  return gateway;
}

Gateway::~Gateway() {
  state_.store->Stop();
  state_.residency.Stop();
}

void Gateway::Settle(bool late_record) {
  state_.scheduler.Pump();
  // After the ranks have their next steps, and before any client can see what has changed.
  if (!late_record || state_.store->MustRecord()) state_.store->Record();
  ++changes_;
  sync_.changed.notify_all();
}

std::string Gateway::DataFolder(const std::string& owner) const {
  return data_root_.empty() || owner.empty() ? data_root_ : absl::StrCat(data_root_, "/", owner);
}

Measurements Gateway::Measure() {
  const Access state(*this);
  return {state->DescribePool(), state->jobs.queue().waiting(), state->sessions.size(),
          state->restarts, state->scheduler.totals()};
}

bool Gateway::ready() {
  const Access state(*this);
  return !state->stopping && state->sender.pool();
}

void Gateway::Expire() {
  Store& store = *Access(*this)->store;
  store.Tidy();
  const Change state(*this);  // on leaving, it ends the jobs that are overdue
  if (!state->sender.pool()) return;
  const Clock::time_point now = Clock::now();
  if (const auto gap = now - std::exchange(state->last_expiry_check, now);
      gap > kLongestGapWhileRunning) {
    state->sessions.Postpone(gap);
    state->catalogue.Postpone(gap);
  }
  for (const auto& [owner, id] : state->sessions.Expired(now)) state->EndSession(owner, id);
  state->catalogue.RemoveExpired(now);
  state->jobs.ForgetOldJobs();
}

void Gateway::Drain(Clock::duration timeout) {
  Access state(*this);
  if (!state->store->durable()) return;
  state->stopping = true;
  sync_.changed.wait_for(state.lock(), timeout, [&] {
    return (state->store->SaveBeforeStop() && state->jobs.unfinished().empty()) ||
           state->failed_starts > 0;
  });
}

void Gateway::Stop() {
  const Change state(*this);
  state->stopping = state->stopped = true;
  state->refusal = state->CheckOpen();
  if (!state->store->durable()) state->scheduler.FailAll(state->refusal);
}

void Gateway::OnPoolReady(std::shared_ptr<Pool> pool) {
  const Change state(*this);
  state->failed_starts = 0;
  if (!state->stopped) state->refusal = absl::OkStatus();
  if (!state->shape) state->catalogue.Measure(pool->shape());
  state->shape = pool->shape();
  state->epoch = pool->epoch();
  const int64_t memory = pool->shape().capacity_bytes();
  state->residency.set_limit(memory);
  state->admission.set_limit(state->store->durable() ? Admission::kUnlimited : memory);
  state->sender.set_pool(std::move(pool));
}

void Gateway::OnPoolLost(const std::string& cause) {
  const Change state(*this);
  ++state->epoch;
  ++state->restarts;
  state->last_failure = cause;
  state->scheduler.OnPoolLost(cause);
}

void Gateway::OnStartFailed(const std::string& cause) {
  const Change state(*this);
  state->last_failure = cause;
  if (++state->failed_starts < kFailedStartsBeforeRefusing || state->stopped) return;
  state->refusal = absl::UnavailableError(
      absl::StrCat("the pool cannot restart (", cause, "); the service keeps trying"));
}

void Gateway::OnGroupDone(const Pool& pool, int rank, internal::GroupDone done) {
  Change state(*this);
  state.AllowLateRecord();
  if (&pool == state->sender.pool().get()) state->sender.OnGroupDone(rank, std::move(done));
}

void Gateway::OnProgress(const Pool& pool, const internal::Heartbeat& beat) {
  const Access state(*this);
  if (&pool == state->sender.pool().get()) state->sender.OnProgress(beat);
}

}  // namespace tilewise::server
