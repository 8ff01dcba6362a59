// The gateway's end of the link to one launch of the ranks.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/distribution.h"
#include "core/host/shared_channel.h"
#include "server/base/call.h"
#include "server/pool/data_streams.h"
#include "tilewise/internal/link.pb.h"

namespace tilewise::server {

using ControlOutlet = Outlet<internal::ControlResponse>;

class Pool;

// Called with no lock of the pool's or the supervisor's held.
class PoolObserver {
 public:
  virtual ~PoolObserver() = default;
  virtual void OnPoolReady(std::shared_ptr<Pool> pool) = 0;
  virtual void OnPoolLost(const std::string& cause) = 0;
  virtual void OnStartFailed(const std::string& cause) = 0;
  virtual void OnGroupDone(const Pool& pool, int rank, internal::GroupDone done) = 0;
  virtual void OnProgress(const Pool& pool, const internal::Heartbeat& beat) = 0;
};

struct PoolOptions {
  int ranks = 1;
  std::optional<Grid> grid;
  std::optional<Index> block_size;
  std::string data_root;
  // The least that a rank offers if unset.
  std::optional<int64_t> host_memory_limit;
};

// Takes the ranks from Hello to Ready, then carries their commands until it is lost. A lost pool
// never recovers: the next launch has a new one. Thread-safe.
class Pool {
 public:
  // While one lives, the answers of the ranks on this host wake no thread, and wait for `Poll`.
  class Poller {
   public:
    explicit Poller(std::shared_ptr<Pool> pool);
    Poller(const Poller&) = delete;
    Poller& operator=(const Poller&) = delete;
    ~Poller();

    // May call the observer.
    void Poll();

   private:
    const std::shared_ptr<Pool> pool_;
  };

  Pool(PoolOptions options, uint64_t epoch, PoolObserver& observer);

  uint64_t epoch() const { return epoch_; }
  int size() const { return options_.ranks; }

  // For the link's service. `AttachData` returns the number of the stream.
  absl::Status AttachControl(int rank, std::shared_ptr<ControlOutlet> outlet);
  absl::StatusOr<int> AttachData(int rank, std::shared_ptr<DataOutlet> outlet);
  void OnControl(int rank, internal::ControlRequest message);
  // The first cause stands.
  void Lose(std::string cause);

  // For the supervisor. Returns early when the pool is lost or, if asked, when it is ready.
  void Wait(Clock::duration timeout, bool until_ready);
  bool ready() const;
  std::optional<std::string> loss() const;
  // Counts `period` against every rank, and loses the pool if one has been silent for too long.
  void CheckHeartbeats(Clock::duration period);
  std::vector<int> pids() const;
  // Names the ranks that keep the pool from being ready.
  std::string Laggards() const;
  // Ends every stream and fails every unanswered command. Their callbacks run on this thread.
  // The ranks are told `cause`, which is OK when the service stops.
  void Close(const absl::Status& cause);

  // The rest is for a pool that has been ready.
  const PoolShape& shape() const { return shape_; }
  void Describe(v1::Pool& description) const;
  // Sends to ranks [0, count).
  void Send(const internal::ControlResponse& message, int count);
  DataStreams& data() { return data_; }

 private:
  struct Member {
    std::optional<v1::Rank> hello;
    bool ready = false;
    Clock::duration silence{};
    int attached_streams = 0;
  };

  absl::Status CheckJoin(int rank) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void OnHello(int rank, const internal::Hello& hello) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void OpenChannel(int rank);
  // Logs and keeps those that are new.
  void NoteWarnings(const google::protobuf::RepeatedPtrField<std::string>& warnings)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  int64_t Least(int64_t (v1::Rank::*field)() const) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void LoseLocked(std::string cause) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool ReadyLocked() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool IsReady(const Member& member) const {
    return member.ready && member.attached_streams == data_.streams_per_rank();
  }

  const PoolOptions options_;
  const uint64_t epoch_;
  PoolObserver& observer_;
  DataStreams data_;
  const std::unique_ptr<SharedMemory> channel_memory_;  // null if the system gave none
  // These two, and `channels_`, are written under the mutex until the pool is ready, and then never
  // again.
  std::vector<std::shared_ptr<ControlOutlet>> controls_;
  PoolShape shape_;

  mutable Mutex mutex_;
  std::condition_variable changed_;
  std::vector<Member> members_ ABSL_GUARDED_BY(mutex_);
  std::string communicator_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::string> warnings_ ABSL_GUARDED_BY(mutex_);
  std::optional<std::string> loss_ ABSL_GUARDED_BY(mutex_);
  // Null for a rank on another host. Last, because their threads use all the rest.
  std::vector<std::unique_ptr<SharedChannel>> channels_;
};

}  // namespace tilewise::server
