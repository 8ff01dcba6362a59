// Sessions, the pool's comings and goings, and what the other calls share.
#include "server/gateway.h"

#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "core/data_root.h"
#include "core/link.h"
#include "core/status_macros.h"
#include "server/store/store.h"

namespace tilewise::server {
namespace {

constexpr auto kMinLease = std::chrono::seconds(1);
constexpr auto kDefaultLease = std::chrono::seconds(60);
constexpr auto kMaxLease = std::chrono::hours(24);
constexpr auto kLongestGapWhileRunning = std::chrono::milliseconds(500);
constexpr size_t kMaxBootIdBytes = 64;

v1::Session DescribeSession(uint64_t id, Clock::duration lease) {
  v1::Session session;
  session.set_id(id);
  *session.mutable_lease() = ToDuration(lease);
  return session;
}

}  // namespace

Gateway::Gateway(std::string data_root) : data_root_(std::move(data_root)) {}

Gateway::~Gateway() {
  if (store_) store_->Stop();
}

Gateway::Change::Change(Gateway& gateway, std::string owner, uint64_t session_id)
    : lock(gateway.mutex_), gateway_(gateway), owner_(std::move(owner)), session_id_(session_id) {
  gateway_.sessions_.BeginCall(owner_, session_id_);
}

Gateway::Change::~Change() {
  gateway_.sessions_.EndCall(owner_, session_id_);
  gateway_.Settle();
}

void Gateway::Settle() {
  scheduler_.Pump();
  // After the ranks have their next steps, and before any client can see what has changed.
  if (store_) store_->Record();
  changed_.notify_all();
}

absl::Status Gateway::AwaitChange(Lock& lock, const Call& call, absl::FunctionRef<bool()> ready) {
  RETURN_IF_ERROR(
      Await(lock, changed_, call, [&] { return !refusal_.ok() || (shape_ && ready()); }));
  return refusal_;
}

Resident Gateway::Adopt(Matrix& matrix, int upload_streams) {
  catalogue_.CountUploadStreams(matrix, upload_streams);
  const int users = matrix.on_ranks ? 1 : 0;
  matrix.users += users;
  const auto unpin = [this, upload_streams, users](Matrix* pinned) {
    const Change change(*this);
    pinned->users -= users;
    catalogue_.CountUploadStreams(*pinned, -upload_streams);
    catalogue_.Unpin(*pinned);
  };
  return {matrix.on_ranks ? scheduler_.pool() : nullptr, matrix.id, matrix.spec,
          std::shared_ptr<Matrix>(&matrix, unpin), matrix.generation};
}

absl::StatusOr<v1::Session> Gateway::OpenSession(const v1::OpenSessionRequest& request,
                                                 UserCall& call) {
  Clock::duration lease = kDefaultLease;
  if (request.has_lease()) {
    const absl::StatusOr<Clock::duration> asked = ParseDuration(request.lease(), "lease");
    if (!asked.ok() || *asked < kMinLease || *asked > kMaxLease) {
      return absl::InvalidArgumentError(absl::StrCat("the lease is ", request.lease().seconds(),
                                                     " s; it must be from 1 second to 1 day"));
    }
    lease = *asked;
  }
  if (request.process().boot_id().size() > kMaxBootIdBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("the boot_id has more than ", kMaxBootIdBytes, " bytes"));
  }
  SessionRecord session{.owner = call.owner(), .lease = lease, .process = request.process()};
  session.process.DiscardUnknownFields();
  const Change change(*this);
  RETURN_IF_ERROR(sessions_.Open(session));
  if (store_) store_->journal().NoteSession(session.id, session);
  return DescribeSession(session.id, lease);
}

absl::StatusOr<v1::Session> Gateway::RenewSession(const v1::RenewSessionRequest& request,
                                                  UserCall& call) {
  const Change change(*this);
  ASSIGN_OR_RETURN(const Clock::duration lease,
                   sessions_.Renew(call.owner(), request.session_id()));
  for (const uint64_t id : request.release())
    catalogue_.Release(call.owner(), request.session_id(), id);
  return DescribeSession(request.session_id(), lease);
}

absl::Status Gateway::CloseSession(const v1::CloseSessionRequest& request, UserCall& call) {
  const Change change(*this);
  RETURN_IF_ERROR(sessions_.Renew(call.owner(), request.session_id()).status());
  for (const uint64_t id : request.settled_jobs()) scheduler_.Settle(call.owner(), id);
  EndSession(call.owner(), request.session_id());
  return absl::OkStatus();
}

void Gateway::EndSession(const std::string& owner, uint64_t id) {
  sessions_.Close(id);
  if (store_) store_->journal().NoteSession(id, std::nullopt);
  scheduler_.CancelUnwanted(owner, id);
  catalogue_.ReleaseAll(owner, id);
}

absl::StatusOr<v1::LoadNpy> Gateway::InspectFiles(const v1::InspectFilesRequest& request,
                                                  UserCall& call) {
  return InspectNpyFiles(DataFolder(call.owner()), request.pattern());
}

std::string Gateway::DataFolder(const std::string& owner) const {
  return data_root_.empty() || owner.empty() ? data_root_ : absl::StrCat(data_root_, "/", owner);
}

v1::Pool Gateway::DescribePool() const {
  v1::Pool pool;
  pool.set_state(scheduler_.pool() ? v1::POOL_STATE_READY : v1::POOL_STATE_STARTING);
  if (stopping_) pool.set_state(v1::POOL_STATE_STOPPING);
  pool.set_epoch(epoch_);
  if (scheduler_.pool()) scheduler_.pool()->Describe(pool);
  if (shape_) {
    pool.set_grid_rows(shape_->grid.rows);
    pool.set_grid_cols(shape_->grid.cols);
    pool.set_block_size(shape_->block);
  }
  pool.set_version(kVersion);
  pool.set_gateway_pid(getpid());
  pool.set_durable(store_ != nullptr);
  pool.set_matrices(catalogue_.size());
  pool.set_active_jobs(scheduler_.unfinished());
  pool.set_reserved_bytes_per_rank(admission_.reserved());
  return pool;
}

v1::Pool Gateway::GetPool(UserCall& call) {
  const Lock lock(mutex_);
  v1::Pool pool = DescribePool();
  pool.set_data_root(DataFolder(call.owner()));
  pool.set_matrices(catalogue_.size(call.owner()));
  pool.set_active_jobs(scheduler_.unfinished(call.owner()));
  pool.set_bytes_uploaded(call.user().bytes_uploaded);
  pool.set_bytes_downloaded(call.user().bytes_downloaded);
  if (!call.owner().empty()) pool.set_reserved_bytes_per_rank(QuotaUsed(call.owner()));
  return pool;
}

Measurements Gateway::Measure() {
  const Lock lock(mutex_);
  return {DescribePool(), scheduler_.queued(), sessions_.size(), restarts_, scheduler_.totals()};
}

bool Gateway::ready() {
  const Lock lock(mutex_);
  return !stopping_ && scheduler_.pool();
}

void Gateway::Expire() {
  if (store_) store_->Tidy();
  const Change change(*this);
  const Clock::time_point now = Clock::now();
  if (const auto gap = now - std::exchange(last_expiry_check_, now);
      gap > kLongestGapWhileRunning) {
    sessions_.Postpone(gap);
    catalogue_.Postpone(gap);
  }
  for (const auto& [owner, id] : sessions_.Expired(now)) EndSession(owner, id);
  catalogue_.RemoveExpired(now);
  scheduler_.ForgetOldJobs();
}

void Gateway::Stop() {
  const Change change(*this);
  stopping_ = true;
  refusal_ = CheckOpen();
  if (!store_) scheduler_.FailAll(refusal_);
}

void Gateway::OnPoolReady(std::shared_ptr<Pool> pool) {
  const Change change(*this);
  if (!stopping_) refusal_ = absl::OkStatus();
  if (!shape_) catalogue_.Measure(pool->shape());
  shape_ = pool->shape();
  epoch_ = pool->epoch();
  admission_.set_limit(shape_->capacity_bytes());
  scheduler_.OnPoolReady(std::move(pool));
}

void Gateway::OnPoolLost(const std::string& cause) {
  const Change change(*this);
  ++epoch_;
  ++restarts_;
  scheduler_.OnPoolLost(cause);
}

void Gateway::OnPoolUnavailable(const std::string& cause) {
  const Change change(*this);
  refusal_ = absl::UnavailableError(
      absl::StrCat("the pool cannot restart (", cause, "); the service keeps trying"));
  scheduler_.FailAll(refusal_);
}

void Gateway::OnStepDone(const Pool& pool, int rank, internal::StepDone done) {
  const Change change(*this);
  if (&pool == scheduler_.pool().get()) scheduler_.OnStepDone(rank, std::move(done));
}

void Gateway::OnProgress(const Pool& pool, uint64_t sequence, double progress) {
  const Lock lock(mutex_);
  if (&pool == scheduler_.pool().get()) scheduler_.OnProgress(sequence, progress);
}

}  // namespace tilewise::server
