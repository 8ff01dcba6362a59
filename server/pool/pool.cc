#include "server/pool/pool.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/cost/cost_model.h"
#include "core/link/link.h"
#include "core/link/profile.h"
#include "core/status_macros.h"
#include "core/wire.h"
#include "server/base/fields.h"
#include "server/monitor/log.h"

namespace tilewise::server {
namespace {

constexpr auto kMaxSilence = std::chrono::seconds(8);

// An error that the ranks have agreed on already names the one that met it.
std::string Cause(int reporter, const v1::JobError& error) {
  if (error.message().starts_with("rank ")) return error.message();
  return absl::StrCat("rank ", reporter, ": ", error.message());
}

}  // namespace

Pool::Pool(PoolOptions options, uint64_t epoch, PoolObserver& observer)
    : options_(std::move(options)),
      epoch_(epoch),
      observer_(observer),
      data_(size()),
      channel_memory_(SharedMemory::Create(size() * SharedChannel::kBytes).value_or(nullptr)),
      controls_(size()),
      members_(size()),
      channels_(size()) {}

Pool::Poller::Poller(std::shared_ptr<Pool> pool) : pool_(std::move(pool)) {
  for (const auto& channel : pool_->channels_) {
    if (channel) channel->BeginPolling();
  }
}

Pool::Poller::~Poller() {
  for (const auto& channel : pool_->channels_) {
    if (channel) channel->EndPolling();
  }
}

void Pool::Poller::Poll() {
  for (const auto& channel : pool_->channels_) {
    if (channel) channel->Poll();
  }
}

void Pool::OpenChannel(int rank) {
  const auto receive = [this, rank](std::string_view bytes) {
    internal::ControlRequest message;
    if (message.ParseFromString(bytes)) return OnControl(rank, std::move(message));
    Lose(absl::StrCat("rank ", rank, " sent a malformed message"));
  };
  channels_[rank] = std::make_unique<SharedChannel>(
      &channel_memory_->bytes()[rank * SharedChannel::kBytes], /*end=*/0, receive);
}

absl::Status Pool::CheckJoin(int rank) const {
  if (loss_) return absl::UnavailableError("the pool has ended");
  if (rank >= 0 && rank < size()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("a pool of ", size(), " has no rank ", rank));
}

absl::Status Pool::AttachControl(int rank, std::shared_ptr<ControlOutlet> outlet) {
  const MutexLock lock(mutex_);
  RETURN_IF_ERROR(CheckJoin(rank));
  // A pool that serves must not fall to ranks that were started once too often.
  if (ReadyLocked())
    return absl::AlreadyExistsError("the gateway's pool already has all its ranks");
  if (controls_[rank]) {
    LoseLocked(absl::StrCat("two processes joined as rank ", rank,
                            "; is mpirun from the MPI that the ranks were built with?"));
    return absl::AlreadyExistsError(*loss_);
  }
  controls_[rank] = std::move(outlet);
  return absl::OkStatus();
}

absl::StatusOr<int> Pool::AttachData(int rank, std::shared_ptr<DataOutlet> outlet) {
  const MutexLock lock(mutex_);
  RETURN_IF_ERROR(CheckJoin(rank));
  Member& member = members_[rank];
  if (member.attached_streams == data_.streams_per_rank()) {
    return absl::AlreadyExistsError(absl::StrCat("rank ", rank, " has all its data streams"));
  }
  data_.Attach(rank, member.attached_streams, std::move(outlet));
  changed_.notify_all();
  return member.attached_streams++;
}

void Pool::OnControl(int rank, internal::ControlRequest message) {
  MutexLock lock(mutex_);
  if (loss_) return;
  Member& member = members_[rank];
  member.silence = {};
  if (message.has_hello()) return OnHello(rank, message.hello());
  if (!member.hello) return;
  if (message.has_ready()) {
    if (message.ready().has_error()) {
      return LoseLocked(Cause(rank, message.ready().error()));
    }
    if (!member.ready && message.ready().has_channel() && channel_memory_) OpenChannel(rank);
    member.ready = true;
    member.hello->mutable_libraries()->MergeFrom(message.ready().libraries());
    NoteWarnings(message.ready().warnings());
    data_.set_shares_memory(rank, message.ready().shares_memory());
    communicator_ = message.ready().communicator();
    shape_.rates = FromProto(message.ready().rates());
    changed_.notify_all();
  } else if (message.has_heartbeat()) {
    const internal::Heartbeat& beat = message.heartbeat();
    if (beat.has_fatal_error()) {
      return LoseLocked(Cause(rank, beat.fatal_error()));
    }
    member.hello->set_memory_used_bytes(beat.memory_used_bytes());
    lock.unlock();
    if (beat.sequence() != 0) observer_.OnProgress(*this, beat);
  } else if (message.has_group_done()) {
    internal::GroupDone& done = *message.mutable_group_done();
    if (done.has_fatal_error()) {
      return LoseLocked(Cause(rank, done.fatal_error()));
    }
    member.hello->set_memory_used_bytes(done.memory_used_bytes());
    lock.unlock();
    observer_.OnGroupDone(*this, rank, std::move(done));
  }
}

void Pool::NoteWarnings(const google::protobuf::RepeatedPtrField<std::string>& warnings) {
  for (const std::string& warning : warnings) {
    if (std::ranges::find(warnings_, warning) != warnings_.end()) continue;
    warnings_.push_back(warning);
    Log({Level::kWarning, "pool_warning", warning});
  }
}

void Pool::OnHello(int rank, const internal::Hello& hello) {
  NoteWarnings(hello.warnings());
  if (hello.has_error()) {
    return LoseLocked(Cause(rank, hello.error()));
  }
  const std::string who = absl::StrCat("rank ", rank, " on ", hello.rank().host());
  if (hello.version() != kVersion) {
    return LoseLocked(
        absl::StrCat(who, " has version ", hello.version(), " but the gateway has ", kVersion));
  }
  if (hello.world_size() != size()) {
    return LoseLocked(absl::StrCat(who, " is one of ", hello.world_size(), " but --ranks is ",
                                   size(), "; start the ranks as one MPI job of that size"));
  }
  const DeviceProfile device = FromProto(hello.profile());
  const auto said_hello = [](const Member& member) { return member.hello.has_value(); };
  if (std::ranges::none_of(members_, said_hello)) shape_.device = device;
  if (device.own_memory != shape_.device.own_memory) {
    return LoseLocked("some ranks have a GPU and some have none; choose one kind with --device");
  }
  shape_.device = shape_.device.SharedWith(device);
  members_[rank].hello = hello.rank();
  if (!std::ranges::all_of(members_, said_hello)) return;

  shape_.grid = options_.grid.value_or(Grid::NearSquare(size()));
  shape_.block = options_.block_size.value_or(shape_.device.panel_width());
  shape_.memory_bytes = Least(&v1::Rank::memory_limit_bytes);
  shape_.host_memory_bytes =
      options_.host_memory_limit.value_or(Least(&v1::Rank::host_memory_limit_bytes));
  for (Member& member : members_)
    member.hello->set_host_memory_limit_bytes(shape_.host_memory_bytes);
  internal::ControlResponse message;
  internal::Configure& configure = *message.mutable_configure();
  configure.set_grid_rows(shape_.grid.rows);
  configure.set_grid_cols(shape_.grid.cols);
  configure.set_block_size(shape_.block);
  *configure.mutable_profile() = ToProto(shape_.device);
  configure.set_memory_bytes(shape_.memory_bytes);
  configure.set_host_memory_bytes(shape_.host_memory_bytes);
  configure.set_data_streams(data_.streams_per_rank());
  configure.set_data_root(options_.data_root);
  configure.set_shared_memory(data_.shared_memory());
  if (channel_memory_) configure.set_channels(channel_memory_->handle());
  Send(message, size());
}

void Pool::Lose(std::string cause) {
  const MutexLock lock(mutex_);
  LoseLocked(std::move(cause));
}

void Pool::LoseLocked(std::string cause) {
  if (!loss_) loss_ = std::move(cause);
  changed_.notify_all();
}

void Pool::Wait(Clock::duration timeout, bool until_ready) {
  MutexLock lock(mutex_);
  changed_.wait_for(lock, timeout, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return loss_ || (until_ready && ReadyLocked());
  });
}

bool Pool::ReadyLocked() const {
  return !loss_ &&
         std::ranges::all_of(members_, [&](const Member& member) { return IsReady(member); });
}

bool Pool::ready() const {
  const MutexLock lock(mutex_);
  return ReadyLocked();
}

std::optional<std::string> Pool::loss() const {
  const MutexLock lock(mutex_);
  return loss_;
}

void Pool::CheckHeartbeats(Clock::duration period) {
  const MutexLock lock(mutex_);
  for (int rank = 0; rank < size(); ++rank) {
    members_[rank].silence += period;
    if (members_[rank].silence >= kMaxSilence) {
      LoseLocked(absl::StrCat("rank ", rank, " sent no heartbeat for ", kMaxSilence.count(), " s"));
    }
  }
}

std::vector<int> Pool::pids() const {
  const MutexLock lock(mutex_);
  std::vector<int> pids;
  for (const Member& member : members_) {
    if (member.hello) pids.push_back(member.hello->pid());
  }
  return pids;
}

std::string Pool::Laggards() const {
  const MutexLock lock(mutex_);
  std::vector<int> absent;
  std::vector<int> unready;
  for (int rank = 0; rank < size(); ++rank) {
    const Member& member = members_[rank];
    if (!member.hello) absent.push_back(rank);
    if (!IsReady(member)) unready.push_back(rank);
  }
  const std::vector<int>& ranks = absent.empty() ? unready : absent;
  return absl::StrCat(
      ranks.size() == 1 ? "rank " : "ranks ", absl::StrJoin(ranks, ", "), " of ", size(),
      absent.empty() ? " arrived but did not connect to the others" : " did not arrive");
}

void Pool::Close(const absl::Status& cause) {
  Lose("the pool was closed");  // from here on no stream attaches
  for (const std::shared_ptr<ControlOutlet>& control : controls_) {
    if (control) control->Close(cause);
  }
  for (const auto& channel : channels_) {
    if (channel) channel->Stop();
  }
  data_.Close(cause, absl::DataLossError(
                         absl::StrCat("the matrix was lost with the pool (", *loss(), ")")));
}

int64_t Pool::Least(int64_t (v1::Rank::*field)() const) const {
  int64_t least = std::numeric_limits<int64_t>::max();
  for (const Member& member : members_) least = std::min(least, (*member.hello.*field)());
  return least;
}

void Pool::Describe(v1::Pool& description) const {
  const MutexLock lock(mutex_);
  for (const Member& member : members_) *description.add_ranks() = *member.hello;
  description.set_communicator(communicator_);
  description.mutable_warnings()->Add(warnings_.begin(), warnings_.end());
  *description.mutable_rates() = ToProto(RatesOf(shape_));
}

void Pool::Send(const internal::ControlResponse& message, int count) {
  const std::string bytes = message.SerializeAsString();
  for (int rank = 0; rank < count; ++rank) {
    channels_[rank] ? channels_[rank]->Send(bytes) : controls_[rank]->Send(message);
  }
}

}  // namespace tilewise::server
