#include "server/transfer/transfer.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/status_macros.h"
#include "core/wire.h"

namespace tilewise::server {
namespace {

// The bytes that a stream leaves unanswered while it takes its next tile. A small tile counts as
// `kMinTileCost`, which bounds their number.
constexpr int64_t kWriteAheadBytes = 2 * kTileBytes;
constexpr int64_t kMinTileCost = 16 << 10;
constexpr size_t kReadAheadTiles = 2;
constexpr size_t kMissingTilesNamed = 4;

// The loss of the pool does no harm to a tile that is in a file.
absl::Status PutOutcome(const absl::Status& status, bool in_file) {
  return in_file && absl::IsDataLoss(status) ? absl::OkStatus() : status;
}

}  // namespace

absl::Status CheckInside(Rect tile, Shape matrix) {
  if (Contains(matrix, tile)) return absl::OkStatus();
  return absl::OutOfRangeError(
      absl::StrCat("the tile ", ToString(tile), " lies outside the ", ToString(matrix), " matrix"));
}

absl::Status CheckTile(const SharedTile& tile, ScalarType type, Shape matrix) {
  const Rect rect = FromProto(tile.rect());
  RETURN_IF_ERROR(CheckInside(rect, matrix));
  RETURN_IF_ERROR(FromProto(tile.order()).status());
  const int64_t bytes = rect.shape().elements() * SizeOf(type);
  if (std::cmp_not_equal(tile.data().size(), bytes)) {
    return absl::InvalidArgumentError(absl::StrCat("the ", Name(type), " tile ", ToString(rect),
                                                   " needs ", bytes, " bytes but has ",
                                                   tile.data().size()));
  }
  if (!tile.has_crc32c()) return absl::OkStatus();
  if (const uint32_t actual = Crc32c(tile.data()); actual != tile.crc32c()) {
    return absl::DataLossError(absl::StrFormat(
        "the tile %s fails its checksum: its CRC32C is %08x but it claims %08x; send it again",
        ToString(rect), actual, tile.crc32c()));
  }
  return absl::OkStatus();
}

absl::Status Upload::BeginTile(Rect tile) {
  const MutexLock lock(mutex_);
  RETURN_IF_ERROR(error_);
  if (sealed_) return absl::FailedPreconditionError("the matrix is committed and takes no tiles");
  RETURN_IF_ERROR(coverage_.Claim(tile));
  ++on_their_way_;
  return absl::OkStatus();
}

void Upload::EndTile(Rect tile, const absl::Status& status) {
  const MutexLock lock(mutex_);
  error_.Update(status);
  if (status.ok()) coverage_.Acknowledge(tile);
  if (--on_their_way_ == 0) settled_.notify_all();
}

std::vector<Rect> Upload::Missing(size_t limit) {
  const MutexLock lock(mutex_);
  return coverage_.Missing(limit);
}

absl::Status Upload::Seal(const Call& call) {
  MutexLock lock(mutex_);
  RETURN_IF_ERROR(Await(lock, settled_, call, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return on_their_way_ == 0;
  }));
  RETURN_IF_ERROR(error_);
  if (coverage_.missing_elements() == 0) {
    sealed_ = true;
    return absl::OkStatus();
  }
  std::vector<std::string> names;
  for (const Rect& gap : coverage_.Missing(kMissingTilesNamed + 1)) names.push_back(ToString(gap));
  if (names.size() > kMissingTilesNamed) names.back() = "and more";
  return absl::FailedPreconditionError(absl::StrCat(
      coverage_.missing_elements(), " elements are missing: ", absl::StrJoin(names, ", "),
      "; send those tiles and commit again"));
}

absl::Status TileWriter::Write(const Resident& matrix, const std::shared_ptr<Upload>& upload,
                               const SharedTile& tile, const internal::ClientTile* in_place) {
  RETURN_IF_ERROR(CheckTile(tile, matrix.spec.type, matrix.spec.shape));
  ASSIGN_OR_RETURN(const Order order, FromProto(tile.order()));
  const Rect rect = FromProto(tile.rect());
  if (rect.empty()) return absl::OkStatus();
  const int64_t cost = std::max<int64_t>(kMinTileCost, std::ssize(tile.data()));
  RETURN_IF_ERROR(WaitUntilAtMost(std::max<int64_t>(0, kWriteAheadBytes - cost)));
  RETURN_IF_ERROR(upload->BeginTile(rect));
  const bool in_file = upload->file() != nullptr;
  if (absl::Status stored = in_file ? upload->file()->Append(tile) : absl::OkStatus();
      !stored.ok() || !matrix.pool) {
    upload->EndTile(rect, stored);
    return stored;
  }
  const auto done = [upload, rect, in_file, pin = matrix.pin](const absl::Status& status) {
    upload->EndTile(rect, PutOutcome(status, in_file));
  };
  const TileShape shape = matrix.Tile(rect, order);
  std::shared_ptr<Replies> replies;
  if (in_place != nullptr) {
    internal::DataResponse command;
    command.set_matrix_id(matrix.id);
    *command.mutable_put_from_client() = *in_place;
    replies = matrix.pool->data().Send(command, TileHolders(shape), done);
  } else {
    replies = matrix.pool->data().Put(matrix.id, order, SplitTile(shape, tile.data()), done);
  }
  unanswered_.push_back({std::move(replies), cost, in_file});
  cost_ += cost;
  return absl::OkStatus();
}

absl::Status TileWriter::WaitUntilAtMost(int64_t cost) {
  while (cost_ > cost) {
    const Unanswered& oldest = unanswered_.front();
    RETURN_IF_ERROR(PutOutcome(oldest.replies->Wait(call_).status(), oldest.in_file));
    cost_ -= oldest.cost;
    unanswered_.pop_front();
  }
  return absl::OkStatus();
}

absl::StatusOr<absl::Cord> AwaitTile(const TileShape& tile, Replies& replies, const Call& call) {
  ASSIGN_OR_RETURN(const std::vector<Piece> pieces, replies.Wait(call));
  for (const Piece& piece : pieces) {
    if (std::cmp_not_equal(piece.data.size(), piece.local.shape().elements() * SizeOf(tile.type))) {
      return absl::InternalError(absl::StrCat("rank ", piece.rank, " returned ", piece.data.size(),
                                              " bytes for ", ToString(piece.local)));
    }
  }
  return JoinTile(tile, pieces);
}

absl::Status ReadTiles(const Resident& matrix, Rect window, Order order, TransferSlots& slots,
                       Call& call, SharedTile& tile, absl::FunctionRef<bool()> send,
                       int64_t skipped) {
  TileWalk walk(window, kTileBytes / SizeOf(matrix.spec.type));
  for (; skipped > 0; --skipped) walk.Next();
  std::optional<Rect> next = walk.Next();
  std::deque<std::pair<TileShape, std::shared_ptr<Replies>>> asked;
  const auto ask = [&] {
    const TileShape shape = matrix.Tile(*std::exchange(next, walk.Next()), order);
    asked.emplace_back(shape, matrix.pool->data().Get(matrix.id, order, TileSources(shape),
                                                      [pin = matrix.pin](const absl::Status&) {}));
  };
  const auto receive = [&]() -> absl::Status {
    const auto [shape, replies] = std::move(asked.front());
    asked.pop_front();
    ASSIGN_OR_RETURN(const absl::Cord data, AwaitTile(shape, *replies, call));
    tile.set_data(data);
    *tile.mutable_rect() = ToProto(Rect{shape.rect.row - window.row, shape.rect.col - window.col,
                                        shape.rect.rows, shape.rect.cols});
    tile.set_order(ToProto(order));
    tile.set_crc32c(Crc32c(tile.data()));
    return absl::OkStatus();
  };

  while (next) {
    TransferSlot slot(slots, call);
    RETURN_IF_ERROR(slot.Take());
    for (ask(); !asked.empty();) {
      while (next && asked.size() < kReadAheadTiles && !slot.ShouldYield()) ask();
      RETURN_IF_ERROR(receive());
      if (!slot.WaitOnClient(send)) return CallEnded();
    }
    tile.clear_data();  // a stream without a slot holds no memory
  }
  return absl::OkStatus();
}

}  // namespace tilewise::server
