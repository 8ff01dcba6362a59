#include "worker/runtime/data_server.h"

#include <chrono>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/host/host_copy.h"
#include "core/host/shared_memory.h"
#include "core/status_macros.h"
#include "core/wire.h"

namespace tilewise {
namespace {

absl::StatusOr<View> Locate(const Shard& shard, const internal::Piece& piece) {
  const Rect rect = FromProto(piece.local());
  if (!Contains(shard.local.shape(), rect)) {
    return absl::InternalError(absl::StrCat("the piece ", ToString(rect), " lies outside the ",
                                            ToString(shard.local.shape()), " shard"));
  }
  return shard.local.Sub(rect);
}

}  // namespace

internal::DataRequest DataServer::Serve(const internal::DataResponse& command) {
  internal::DataRequest answer;
  absl::Status status;
  switch (command.command_case()) {
    case internal::DataResponse::kAllocate:
      status = Allocate(command.matrix_id(), command.allocate());
      break;
    case internal::DataResponse::kPut:
      status = Put(command.matrix_id(), command.put(), command.data());
      break;
    case internal::DataResponse::kGet:
      status = Get(command.matrix_id(), command.get(), answer);
      break;
    case internal::DataResponse::COMMAND_NOT_SET:
      status = absl::InternalError("a data message has no command");
      break;
  }
  if (!status.ok()) *answer.mutable_error() = ToProto(status);
  return answer;
}

absl::Status DataServer::Allocate(uint64_t id, const v1::MatrixSpec& message) {
  ASSIGN_OR_RETURN(const MatrixSpec spec, FromProto(message, rank_.pool));
  ASSIGN_OR_RETURN(std::shared_ptr<Shard> shard, NewShard(spec));
  rank_.shards.Insert(id, std::move(shard));
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Shard>> DataServer::NewShard(const MatrixSpec& spec) {
  // The Free that made room for this travels on the control stream, and may be a moment behind.
  for (int tries_left = 200;; --tries_left) {
    auto shard = rank_.placement.NewShard(spec, *stream_);
    if (shard.ok()) {
      RETURN_IF_ERROR(stream_->Synchronize());
      return shard;
    }
    if (!absl::IsResourceExhausted(shard.status()) || tries_left == 0) return shard.status();
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

absl::Status DataServer::Store(const Shard& shard, const void* host, Order order, View to) {
  if (!shard.on_host) return copier_.ToDevice(host, order, to);
  HostCopy(Turn(order), ConstView::Packed(host, to.type, StoredShape(to.shape(), order)), to);
  return absl::OkStatus();
}

absl::Status DataServer::Fetch(const Shard& shard, ConstView from, Order order, void* host) {
  if (!shard.on_host) return copier_.ToHost(from, order, host);
  HostCopy(Turn(order), from, View::Packed(host, from.type, StoredShape(from.shape(), order)));
  return absl::OkStatus();
}

absl::StatusOr<std::byte*> DataServer::Mailbox(const internal::Piece& piece, int64_t bytes) const {
  if (piece.mailbox() < 0 || piece.mailbox() > std::ssize(rank_.mailboxes) - bytes) {
    return absl::InternalError(absl::StrCat("there is no mailbox at ", piece.mailbox()));
  }
  return &rank_.mailboxes[piece.mailbox()];
}

absl::Status DataServer::Put(uint64_t id, const internal::Piece& piece, const absl::Cord& data) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Shard> shard, rank_.shards.Find(id));
  const absl::ReaderMutexLock lock(shard->place);
  ASSIGN_OR_RETURN(const View to, Locate(*shard, piece));
  ASSIGN_OR_RETURN(const Order order, FromProto(piece.order()));
  if (piece.has_mailbox()) {
    ASSIGN_OR_RETURN(const std::byte* const mailbox, Mailbox(piece, to.bytes()));
    return Store(*shard, mailbox, order, to);
  }
  if (std::ssize(data) != to.bytes()) {
    return absl::InternalError(
        absl::StrCat("a piece needs ", to.bytes(), " bytes but has ", data.size()));
  }
  if (received_.size() < to.bytes()) {
    ASSIGN_OR_RETURN(received_, rank_.device.AllocatePinned(std::max(to.bytes(), kTileBytes)));
  }
  CopyChunks(data, received_.data());
  return Store(*shard, received_.data(), order, to);
}

absl::Status DataServer::Get(uint64_t id, const internal::Piece& piece,
                             internal::DataRequest& answer) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Shard> shard, rank_.shards.Find(id));
  const absl::ReaderMutexLock lock(shard->place);
  ASSIGN_OR_RETURN(const View from, Locate(*shard, piece));
  ASSIGN_OR_RETURN(const Order order, FromProto(piece.order()));
  if (piece.has_mailbox() && from.bytes() <= kTileBytes) {
    ASSIGN_OR_RETURN(std::byte* const mailbox, Mailbox(piece, from.bytes()));
    answer.set_mailbox_bytes(from.bytes());
    return Fetch(*shard, from, order, mailbox);
  }
  // One size for most pieces lets the pool reuse its blocks.
  ASSIGN_OR_RETURN(Buffer buffer, rank_.device.AllocatePinned(std::max(from.bytes(), kTileBytes)));
  RETURN_IF_ERROR(Fetch(*shard, from, order, buffer.data()));
  const std::string_view bytes(reinterpret_cast<const char*>(buffer.data()), from.bytes());
  answer.set_data(absl::MakeCordFromExternal(bytes, [owner = std::move(buffer)] {}));
  return absl::OkStatus();
}

}  // namespace tilewise
