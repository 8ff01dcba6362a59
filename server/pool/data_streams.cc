#include "server/pool/data_streams.h"

#include <algorithm>
#include <utility>

#include "core/link/link.h"
#include "core/status_macros.h"
#include "core/wire.h"
#include "server/base/fields.h"

namespace tilewise::server {
namespace {

// About this many streams in all keep a large host's cores busy.
constexpr int kStreams = 8;
// Smaller pieces cost little on the socket, and would use up the mailboxes.
constexpr Index kMinMailboxElements = 16 << 10;

void SetPiece(const Piece& piece, Order order, internal::Piece& message) {
  *message.mutable_local() = ToProto(piece.local);
  message.set_order(ToProto(order));
}

}  // namespace

absl::StatusOr<std::vector<Piece>> Replies::Wait(const Call& call) {
  MutexLock lock(mutex_);
  RETURN_IF_ERROR(Await(lock, finished_changed_, call,
                        [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return finished_; }));
  RETURN_IF_ERROR(status_);
  return std::move(pieces_);
}

void Replies::Answer(size_t piece, const absl::Status& status, absl::Cord data) {
  MutexLock lock(mutex_);
  status_.Update(status);
  pieces_[piece].data = std::move(data);
  if (--left_ > 0) return;
  const absl::Status outcome = status_;
  Callback done = std::exchange(done_, nullptr);
  lock.unlock();
  std::exchange(done, nullptr)(outcome);  // what it holds is dropped without the mutex too
  lock.lock();
  finished_ = true;
  lock.unlock();
  finished_changed_.notify_all();
}

DataStreams::DataStreams(int ranks) : ranks_(ranks) {
  for (Rank& rank : ranks_) rank.streams.resize(std::max(2, kStreams / ranks));
}

bool DataStreams::all_share_memory() const {
  return std::ranges::all_of(ranks_, &Rank::shares_memory);
}

void DataStreams::Attach(int rank, int number, std::shared_ptr<DataOutlet> outlet) {
  Stream& stream = ranks_[rank].streams[number];
  const MutexLock lock(stream.mutex);
  stream.outlet = std::move(outlet);
}

void DataStreams::Close(const absl::Status& cause, const absl::Status& error) {
  for (Rank& rank : ranks_) {
    for (Stream& stream : rank.streams) {
      MutexLock lock(stream.mutex);
      stream.error = error;
      if (const auto outlet = std::exchange(stream.outlet, nullptr)) outlet->Close(cause);
      const std::deque<Unanswered> unanswered = std::exchange(stream.unanswered, {});
      lock.unlock();
      for (const Unanswered& each : unanswered) each.replies->Answer(each.piece, error, {});
    }
  }
}

void DataStreams::OnAnswer(int rank, int number, const internal::DataRequest& message) {
  Stream& stream = ranks_[rank].streams[number];
  MutexLock lock(stream.mutex);
  if (stream.unanswered.empty()) return;  // the pool has been closed
  const Unanswered command = std::move(stream.unanswered.front());
  stream.unanswered.pop_front();
  --stream.load;
  lock.unlock();
  absl::Cord data = message.data();
  if (command.mailbox && message.mailbox_bytes() > 0) {
    const std::string_view box(reinterpret_cast<const char*>(command.mailbox->bytes.data()),
                               command.mailbox->bytes.size());
    data = absl::MakeCordFromExternal(box.substr(0, message.mailbox_bytes()),
                                      [owner = command.mailbox] {});
  }
  command.replies->Answer(command.piece, ToStatus(message.error()), std::move(data));
}

std::shared_ptr<const Mailbox> DataStreams::UseMailbox(int rank, internal::DataResponse& command) {
  if (!ranks_[rank].shares_memory || !(command.has_put() || command.has_get())) return nullptr;
  internal::Piece& piece = *(command.has_put() ? command.mutable_put() : command.mutable_get());
  if (FromProto(piece.local()).shape().elements() < kMinMailboxElements ||
      std::ssize(command.data()) > kTileBytes) {
    return nullptr;
  }
  std::shared_ptr<const Mailbox> mailbox = mailboxes_->Take();
  if (!mailbox) return nullptr;
  piece.set_mailbox(mailbox->offset);
  CopyChunks(command.data(), mailbox->bytes.data());
  command.clear_data();
  return mailbox;
}

std::shared_ptr<Replies> DataStreams::Command(
    std::vector<Piece> pieces, Replies::Callback done,
    const std::function<internal::DataResponse(Piece&)>& make) {
  std::vector<std::pair<int, internal::DataResponse>> commands;
  commands.reserve(pieces.size());
  for (Piece& piece : pieces) commands.emplace_back(piece.rank, make(piece));
  auto replies = std::make_shared<Replies>(std::move(pieces), std::move(done));
  for (size_t i = 0; i < commands.size(); ++i) {
    std::shared_ptr<const Mailbox> mailbox = UseMailbox(commands[i].first, commands[i].second);
    Stream& stream =
        *std::ranges::min_element(ranks_[commands[i].first].streams, {},
                                  [](const Stream& candidate) { return candidate.load.load(); });
    ++stream.load;
    MutexLock lock(stream.mutex);
    if (stream.outlet) {
      stream.unanswered.push_back({replies, i, std::move(mailbox)});
      stream.outlet->Send(std::move(commands[i].second));
    } else {
      const absl::Status error = stream.error;
      lock.unlock();
      replies->Answer(i, error, {});
    }
  }
  return replies;
}

std::shared_ptr<Replies> DataStreams::Send(const internal::DataResponse& command,
                                           std::vector<Piece> pieces, Replies::Callback done) {
  return Command(std::move(pieces), std::move(done), [&](Piece&) { return command; });
}

std::shared_ptr<Replies> DataStreams::SendToAll(const internal::DataResponse& command,
                                                Replies::Callback done) {
  std::vector<Piece> shards(ranks_.size());
  for (int rank = 0; Piece& shard : shards) shard.rank = rank++;
  return Send(command, std::move(shards), std::move(done));
}

std::shared_ptr<Replies> DataStreams::Allocate(uint64_t id, const MatrixSpec& spec,
                                               Replies::Callback done) {
  internal::DataResponse command;
  command.set_matrix_id(id);
  *command.mutable_allocate() = ToProto(spec);
  return SendToAll(command, std::move(done));
}

std::shared_ptr<Replies> DataStreams::Put(uint64_t id, Order order, std::vector<Piece> pieces,
                                          Replies::Callback done) {
  return Command(std::move(pieces), std::move(done), [&](Piece& piece) {
    internal::DataResponse command;
    command.set_matrix_id(id);
    SetPiece(piece, order, *command.mutable_put());
    command.set_data(std::exchange(piece.data, {}));
    return command;
  });
}

std::shared_ptr<Replies> DataStreams::Get(uint64_t id, Order order, std::vector<Piece> pieces,
                                          Replies::Callback done) {
  return Command(std::move(pieces), std::move(done), [&](Piece& piece) {
    internal::DataResponse command;
    command.set_matrix_id(id);
    SetPiece(piece, order, *command.mutable_get());
    return command;
  });
}

}  // namespace tilewise::server
