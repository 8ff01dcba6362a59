// The gateway's end of the link to one launch of the ranks.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/distribution.h"
#include "server/call.h"
#include "server/mailboxes.h"
#include "server/tiling.h"
#include "tilewise/internal/link.pb.h"

namespace tilewise::server {

// The sending half of a stream to a rank. Thread-safe; neither call blocks or calls back.
template <typename Message>
class Outlet {
 public:
  virtual ~Outlet() = default;
  virtual void Send(Message message) = 0;
  virtual void Close(const absl::Status& cause) = 0;
};
using ControlOutlet = Outlet<internal::ControlResponse>;
using DataOutlet = Outlet<internal::DataResponse>;

class Pool;

// Called with no lock of the pool's or the supervisor's held.
class PoolObserver {
 public:
  virtual ~PoolObserver() = default;
  virtual void OnPoolReady(std::shared_ptr<Pool> pool) = 0;
  virtual void OnPoolLost(const std::string& cause) = 0;
  // Restarts keep failing, so work should not wait for the next one.
  virtual void OnPoolUnavailable(const std::string& cause) = 0;
  virtual void OnStepDone(const Pool& pool, int rank, internal::StepDone done) = 0;
  virtual void OnProgress(const Pool& pool, uint64_t sequence, double progress) = 0;
};

// The answers to a batch of data commands, one for each piece. Thread-safe.
class Replies {
 public:
  // Runs once, when every command has been answered or the pool has been closed.
  using Callback = std::function<void(const absl::Status&)>;

  Replies(std::vector<Piece> pieces, Callback done)
      : pieces_(std::move(pieces)), left_(pieces_.size()), done_(std::move(done)) {}

  // The pieces, with the data that their ranks returned. Call it once.
  absl::StatusOr<std::vector<Piece>> Wait(const Call& call);
  void Answer(size_t piece, const absl::Status& status, absl::Cord data);

 private:
  std::mutex mutex_;
  std::condition_variable finished_changed_;
  std::vector<Piece> pieces_;
  size_t left_;
  Callback done_;
  absl::Status status_;
  bool finished_ = false;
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
  Pool(PoolOptions options, uint64_t epoch, PoolObserver& observer);

  uint64_t epoch() const { return epoch_; }
  int size() const { return options_.ranks; }

  // For the link's service. `AttachData` returns the number of the stream.
  absl::Status AttachControl(int rank, std::shared_ptr<ControlOutlet> outlet);
  absl::StatusOr<int> AttachData(int rank, std::shared_ptr<DataOutlet> outlet);
  void OnControl(int rank, internal::ControlRequest message);
  void OnData(int rank, int stream, const internal::DataRequest& message);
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
  void Send(internal::ControlResponse message, int count);

  // A command's callback may run on the calling thread, so hold no lock that it takes.
  std::shared_ptr<Replies> Allocate(uint64_t id, const MatrixSpec& spec, Replies::Callback done);
  std::shared_ptr<Replies> Put(uint64_t id, Order order, std::vector<Piece> pieces,
                               Replies::Callback done);
  std::shared_ptr<Replies> Get(uint64_t id, Order order, std::vector<Piece> pieces,
                               Replies::Callback done);

 private:
  struct Unanswered {
    std::shared_ptr<Replies> replies;
    size_t piece = 0;
    std::shared_ptr<const Mailbox> mailbox;
  };
  struct DataStream {
    std::mutex mutex;  // keeps `unanswered` in the order of sending
    std::shared_ptr<DataOutlet> outlet;
    std::deque<Unanswered> unanswered;
    std::atomic<int> load = 0;
  };
  struct Member {
    std::shared_ptr<ControlOutlet> control;
    std::optional<v1::Rank> hello;
    bool ready = false;
    bool shares_memory = false;
    Clock::duration silence{};
    int attached_streams = 0;
    std::deque<DataStream> streams;
  };

  absl::Status CheckJoin(int rank) const;
  void OnHello(int rank, const internal::Hello& hello);
  int64_t Least(int64_t (v1::Rank::*field)() const) const;
  void LoseLocked(std::string cause);
  bool ReadyLocked() const;
  absl::Status LostError() const;
  std::shared_ptr<const Mailbox> UseMailbox(int rank, internal::DataResponse& command);
  std::vector<Piece> Shards() const;
  std::shared_ptr<Replies> Command(std::vector<Piece> pieces, Replies::Callback done,
                                   const std::function<internal::DataResponse(Piece&)>& make);

  const PoolOptions options_;
  const uint64_t epoch_;
  PoolObserver& observer_;
  // Of this launch alone, so that a rank of a lost pool cannot write into a later one's.
  const std::shared_ptr<Mailboxes> mailboxes_ = std::make_shared<Mailboxes>();

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Member> members_;
  PoolShape shape_;
  std::string communicator_;
  std::optional<std::string> loss_;
};

}  // namespace tilewise::server
