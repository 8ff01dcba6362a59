#include "server/transfer/client_memory.h"

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"

namespace tilewise::server {
namespace {

constexpr int64_t kAlignment = 64;

// A command is awaited even after the client has gone, so that the memory is never unmapped under
// it. That takes one tile's time, or ends with the pool.
const OwnCall kToTheEnd;

void Nothing(const absl::Status&) {}

}  // namespace

ClientMemory::~ClientMemory() {
  if (const std::shared_ptr<Pool> pool = asked_.lock()) {
    internal::DataResponse command;
    command.set_unmap_client(handle_);
    pool->data().SendToAll(command, Nothing);
  }
}

absl::StatusOr<std::span<std::byte>> ClientMemory::Locate(const MatrixSpec& matrix,
                                                          const v1::LocalTile& tile) const {
  const Rect rect = FromProto(tile.rect());
  RETURN_IF_ERROR(CheckInside(rect, matrix.shape));
  const int64_t bytes = rect.shape().elements() * SizeOf(matrix.type);
  const int64_t offset = tile.offset();
  if (bytes > kTileBytes || offset < 0 || offset > kBytes - bytes || offset % kAlignment != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("the tile ", ToString(rect), " has ", bytes, " bytes at offset ", offset,
                     "; it may have ", kTileBytes, ", from a multiple of ", kAlignment,
                     ", within the ", kBytes, " of the shared memory"));
  }
  return memory_->bytes().subspan(offset, bytes);
}

bool ClientMemory::MappedBy(const std::shared_ptr<Pool>& pool) {
  if (!pool || !pool->data().all_share_memory()) return false;
  if (asked_.lock() == pool) return mapped_;
  asked_ = pool;
  internal::DataResponse command;
  command.set_map_client(handle_);
  mapped_ = pool->data().SendToAll(command, Nothing)->Wait(kToTheEnd).ok();
  return mapped_;
}

internal::ClientTile ClientMemory::Describe(const v1::LocalTile& tile) const {
  internal::ClientTile described;
  described.set_memory(handle_);
  described.set_offset(tile.offset());
  *described.mutable_rect() = tile.rect();
  described.set_order(tile.order());
  return described;
}

absl::StatusOr<int64_t> ClientMemory::Put(const Resident& matrix,
                                          const std::shared_ptr<Upload>& upload,
                                          const v1::LocalTile& tile, Call& call) {
  ASSIGN_OR_RETURN(const std::span<std::byte> bytes, Locate(matrix.spec, tile));
  SharedTile borrowed;
  *borrowed.mutable_rect() = tile.rect();
  borrowed.set_order(tile.order());
  borrowed.set_data(absl::MakeCordFromExternal(
      {reinterpret_cast<const char*>(bytes.data()), bytes.size()}, [owner = memory_] {}));
  TileWriter writer(kToTheEnd);
  TransferSlot slot(slots_, call);
  if (MappedBy(matrix.pool)) {
    const internal::ClientTile in_place = Describe(tile);
    RETURN_IF_ERROR(writer.Write(matrix, upload, borrowed, &in_place));
  } else {
    RETURN_IF_ERROR(slot.Take());
    RETURN_IF_ERROR(writer.Write(matrix, upload, borrowed));
  }
  RETURN_IF_ERROR(writer.Flush());
  return std::ssize(bytes);
}

absl::StatusOr<int64_t> ClientMemory::Get(const Resident& matrix, const v1::LocalTile& tile,
                                          Call& call) {
  ASSIGN_OR_RETURN(const std::span<std::byte> bytes, Locate(matrix.spec, tile));
  ASSIGN_OR_RETURN(const Order order, FromProto(tile.order()));
  if (bytes.empty()) return 0;
  if (!matrix.pool) return absl::UnavailableError("the matrix is not on the ranks");
  const TileShape shape = matrix.Tile(FromProto(tile.rect()), order);
  if (MappedBy(matrix.pool)) {
    internal::DataResponse command;
    command.set_matrix_id(matrix.id);
    *command.mutable_get_to_client() = Describe(tile);
    RETURN_IF_ERROR(
        matrix.pool->data().Send(command, TileSources(shape), Nothing)->Wait(kToTheEnd).status());
  } else {
    TransferSlot slot(slots_, call);
    RETURN_IF_ERROR(slot.Take());
    const auto replies = matrix.pool->data().Get(matrix.id, order, TileSources(shape), Nothing);
    ASSIGN_OR_RETURN(const absl::Cord data, AwaitTile(shape, *replies, kToTheEnd));
    CopyChunks(data, bytes.data());
  }
  return std::ssize(bytes);
}

}  // namespace tilewise::server
