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

// What this rank holds of a tile in a client's memory.
class HeldPart {
 public:
  static absl::StatusOr<HeldPart> Find(const RankState& rank, const ClientMemories& clients,
                                       const Shard& shard, const internal::ClientTile& message) {
    const Rect rect = FromProto(message.rect());
    if (!Contains(shard.spec.shape, rect)) {
      return absl::InternalError(absl::StrCat("the tile ", ToString(rect), " lies outside the ",
                                              ToString(shard.spec.shape), " matrix"));
    }
    HeldPart part;
    ASSIGN_OR_RETURN(part.order, FromProto(message.order()));
    const ScalarType type = shard.spec.type;
    ASSIGN_OR_RETURN(std::byte* const data, clients.Find(message.memory(), message.offset(),
                                                         rect.shape().elements() * SizeOf(type)));
    const Distribution matrix = rank.pool.Distribute(shard.spec);
    const int me = rank.communicator.rank();
    const auto [rows, cols] = matrix.Sub(rect);
    part.tile = View::Packed(data, type, StoredShape(rect.shape(), part.order));
    part.local = shard.local.Sub(matrix.LocalRect(rect, me));
    part.rows_ = rows.Runs(rows.PartOf(me));
    part.cols_ = cols.Runs(cols.PartOf(me));
    return part;
  }

  bool whole() const { return local.bytes() == tile.bytes(); }

  // Calls `visit(in_tile, in_local)` with the elements of each block and its rectangle of `local`.
  template <typename Visitor>
  void ForEachBlock(Visitor visit) const {
    for (const Run& cols : cols_) {
      for (const Run& rows : rows_) {
        visit(tile.Sub(Oriented({rows.from, cols.from, rows.length, cols.length})),
              Rect{rows.to, cols.to, rows.length, cols.length});
      }
    }
  }

  // A rectangle of `local`, among its elements packed at `data` in the tile's order.
  View InPacked(std::byte* data, Rect rect) const {
    return View::Packed(data, local.type, StoredShape(local.shape(), order)).Sub(Oriented(rect));
  }

  Order order = Order::kRowMajor;
  View tile;  // its transpose, if it is row-major
  View local;

 private:
  Rect Oriented(Rect rect) const {
    return order == Order::kColumnMajor ? rect : Rect{rect.col, rect.row, rect.cols, rect.rows};
  }

  std::vector<Run> rows_;
  std::vector<Run> cols_;
};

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
    case internal::DataResponse::kMapClient:
      status = clients_.Map(command.map_client());
      break;
    case internal::DataResponse::kUnmapClient:
      clients_.Unmap(command.unmap_client());
      break;
    case internal::DataResponse::kPutFromClient:
      status = PutFromClient(command.matrix_id(), command.put_from_client());
      break;
    case internal::DataResponse::kGetToClient:
      status = GetToClient(command.matrix_id(), command.get_to_client());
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
  HostStore(Turn(order), ConstView::Packed(host, to.type, StoredShape(to.shape(), order)), to);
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

absl::StatusOr<std::byte*> DataServer::Staging(int64_t bytes) {
  if (staging_.size() < bytes) {
    ASSIGN_OR_RETURN(staging_, rank_.device.AllocatePinned(std::max(bytes, kTileBytes)));
  }
  return staging_.data();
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
  ASSIGN_OR_RETURN(std::byte* const packed, Staging(to.bytes()));
  CopyChunks(data, packed);
  return Store(*shard, packed, order, to);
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

absl::Status DataServer::PutFromClient(uint64_t id, const internal::ClientTile& tile) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Shard> shard, rank_.shards.Find(id));
  const absl::ReaderMutexLock lock(shard->place);
  ASSIGN_OR_RETURN(const HeldPart part, HeldPart::Find(rank_, clients_, *shard, tile));
  if (part.whole()) return Store(*shard, part.tile.data, part.order, part.local);
  if (shard->on_host || rank_.device.host_accessible()) {
    part.ForEachBlock(
        [&](View block, Rect rect) { HostStore(Turn(part.order), block, part.local.Sub(rect)); });
    return absl::OkStatus();
  }
  // A GPU takes one copy much faster than one for each block.
  ASSIGN_OR_RETURN(std::byte* const packed, Staging(part.local.bytes()));
  part.ForEachBlock(
      [&](View block, Rect rect) { HostCopy(Op::kNone, block, part.InPacked(packed, rect)); });
  return Store(*shard, packed, part.order, part.local);
}

absl::Status DataServer::GetToClient(uint64_t id, const internal::ClientTile& tile) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Shard> shard, rank_.shards.Find(id));
  const absl::ReaderMutexLock lock(shard->place);
  ASSIGN_OR_RETURN(const HeldPart part, HeldPart::Find(rank_, clients_, *shard, tile));
  if (part.whole()) return Fetch(*shard, part.local, part.order, part.tile.data);
  if (shard->on_host || rank_.device.host_accessible()) {
    part.ForEachBlock(
        [&](View block, Rect rect) { HostCopy(Turn(part.order), part.local.Sub(rect), block); });
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(std::byte* const packed, Staging(part.local.bytes()));
  RETURN_IF_ERROR(Fetch(*shard, part.local, part.order, packed));
  part.ForEachBlock(
      [&](View block, Rect rect) { HostCopy(Op::kNone, part.InPacked(packed, rect), block); });
  return absl::OkStatus();
}

}  // namespace tilewise
