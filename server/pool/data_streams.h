// The streams on which a pool's ranks take and give the elements of matrices.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "core/distribution.h"
#include "server/base/call.h"
#include "server/pool/mailboxes.h"
#include "server/transfer/tiling.h"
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
using DataOutlet = Outlet<internal::DataResponse>;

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
  Mutex mutex_;
  std::condition_variable finished_changed_;
  std::vector<Piece> pieces_ ABSL_GUARDED_BY(mutex_);
  size_t left_ ABSL_GUARDED_BY(mutex_);
  Callback done_ ABSL_GUARDED_BY(mutex_);
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
  bool finished_ ABSL_GUARDED_BY(mutex_) = false;
};

// Each rank has several, and a command takes the least busy. Thread-safe.
class DataStreams {
 public:
  explicit DataStreams(int ranks);

  int streams_per_rank() const { return static_cast<int>(ranks_[0].streams.size()); }
  // What a rank on this host opens to reach the mailboxes.
  std::string shared_memory() const { return mailboxes_->handle(); }
  bool all_share_memory() const;
  // These two come before any command.
  void Attach(int rank, int number, std::shared_ptr<DataOutlet> outlet);
  void set_shares_memory(int rank, bool shares) { ranks_[rank].shares_memory = shares; }

  void OnAnswer(int rank, int number, const internal::DataRequest& message);
  // Ends the streams, telling the ranks `cause`. Unanswered and later commands fail with `error`,
  // and their callbacks run on this thread.
  void Close(const absl::Status& cause, const absl::Status& error);

  // A command's callback may run on the calling thread, so hold no lock that it takes.
  // The first sends the same command to the rank of each piece.
  std::shared_ptr<Replies> Send(const internal::DataResponse& command, std::vector<Piece> pieces,
                                Replies::Callback done);
  std::shared_ptr<Replies> SendToAll(const internal::DataResponse& command, Replies::Callback done);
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
  struct Stream {
    Mutex mutex;
    std::shared_ptr<DataOutlet> outlet ABSL_GUARDED_BY(mutex);
    absl::Status error ABSL_GUARDED_BY(mutex);                 // once it is closed
    std::deque<Unanswered> unanswered ABSL_GUARDED_BY(mutex);  // in the order of sending
    std::atomic<int> load = 0;
  };
  struct Rank {
    bool shares_memory = false;
    std::deque<Stream> streams;
  };

  std::shared_ptr<const Mailbox> UseMailbox(int rank, internal::DataResponse& command);
  std::shared_ptr<Replies> Command(std::vector<Piece> pieces, Replies::Callback done,
                                   const std::function<internal::DataResponse(Piece&)>& make);

  // Of this launch alone, so that a rank of a lost pool cannot write into a later one's.
  const std::shared_ptr<Mailboxes> mailboxes_ = std::make_shared<Mailboxes>();
  std::deque<Rank> ranks_;
};

}  // namespace tilewise::server
