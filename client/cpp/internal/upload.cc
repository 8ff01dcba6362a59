#include "client/cpp/internal/upload.h"

#include "client/cpp/internal/local_channel.h"
#include "client/cpp/internal/messages.h"
#include "client/cpp/internal/parallel.h"
#include "client/cpp/internal/tiles.h"

namespace tilewise::internal {
namespace {

// The service acknowledges tiles when their stream ends, and until then they are kept for
// resending. These bound what one stream keeps.
constexpr int64_t kMaxOwnedBytesPerStream = 16 << 20;
constexpr size_t kMaxTilesPerStream = 1024;

// Tile buffers that come back when gRPC has sent them. Thread-safe.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  absl::Cord Pack(HostView elements, ScalarType type) {
    Buffer buffer = Take();
    const auto packed =
        MutableHostView::Packed(buffer.get(), type, elements.shape, elements.order());
    CopyElements(elements, packed);
    const std::string_view bytes(buffer.get(), packed.bytes());
    return absl::MakeCordFromExternal(
        bytes, [pool = shared_from_this(), buffer = std::move(buffer)]() mutable {
          const std::scoped_lock lock(pool->mutex_);
          pool->free_.push_back(std::move(buffer));
        });
  }

 private:
  using Buffer = std::unique_ptr<char[]>;

  Buffer Take() {
    const std::scoped_lock lock(mutex_);
    if (free_.empty()) return std::make_unique_for_overwrite<char[]>(kTileBytes);
    Buffer buffer = std::move(free_.back());
    free_.pop_back();
    return buffer;
  }

  std::mutex mutex_;
  std::vector<Buffer> free_;
};

// Deals a source's blocks to the connections, cut into tiles. Thread-safe.
class TileQueue {
 public:
  TileQueue(BlockSource source, ScalarType type) : source_(source), type_(type) {}

  absl::StatusOr<std::optional<Block>> Next() {
    const std::scoped_lock lock(mutex_);
    while (next_ == tiling_.size()) {
      if (!block_.ok() || !*block_) return block_;
      block_ = source_();
      if (!block_.ok() || !*block_) return block_;
      tiling_ = {(*block_)->rect.shape(), kTileBytes / SizeOf(type_), (*block_)->elements.order()};
      next_ = 0;
    }
    const Block& block = **block_;
    const Rect part = tiling_[next_++];
    return Block{{block.rect.row + part.row, block.rect.col + part.col, part.rows, part.cols},
                 block.elements.Window(part),
                 block.owner};
  }

 private:
  const BlockSource source_;
  const ScalarType type_;
  std::mutex mutex_;
  // The source's last answer. An error or the end is repeated to every connection.
  absl::StatusOr<std::optional<Block>> block_ = std::optional(Block());
  Tiling tiling_ = {Shape(), 1, Order::kColumnMajor};
  Index next_ = 0;
};

class Uploader {
 public:
  Uploader(SessionState& session, const MatrixInfo& matrix, BlockSource source)
      : session_(session),
        matrix_(matrix),
        queue_(source, matrix.spec.type),
        meter_(session, Progress::Phase::kUpload, matrix.spec.shape.elements()) {}

  // Sends stream after stream until the queue is empty.
  absl::Status Drain(int connection, const std::atomic<bool>& failed) {
    RETURN_IF_ERROR(DrainLocally(connection, failed));
    ASSIGN_OR_RETURN(std::optional<Block> tile, queue_.Next());
    while (tile && !failed) {
      const std::unique_ptr<Stream> stream = session_.OpenStream("UploadTiles", connection);
      std::vector<Block> sent;
      int64_t owned_bytes = 0;
      bool open = true;
      while (tile && open && !failed && sent.size() < kMaxTilesPerStream &&
             owned_bytes < kMaxOwnedBytesPerStream) {
        open = stream->Write(Encode(*tile));
        meter_.Add(tile->rect.shape().elements());
        if (tile->owner) owned_bytes += tile->elements.bytes();
        sent.push_back(*std::move(tile));
        ASSIGN_OR_RETURN(tile, queue_.Next());
      }
      if (failed) break;
      if (open) stream->EndWrites();
      RETURN_IF_ERROR(Resume(connection, stream->Finish(), std::move(sent)));
    }
    return absl::OkStatus();
  }

 private:
  // Through shared memory, if there is any, and until its connection breaks.
  absl::Status DrainLocally(int connection, const std::atomic<bool>& failed) {
    std::vector<Block> last_two;
    const auto next = [&]() -> std::optional<LocalChannel::Tile> {
      // The queue repeats an error to its next caller.
      const std::optional<Block> tile = queue_.Next().value_or(std::nullopt);
      if (!tile || failed) return std::nullopt;
      meter_.Add(tile->rect.shape().elements());
      if (last_two.size() == 2) last_two.erase(last_two.begin());
      last_two.push_back(*tile);
      return LocalChannel::Tile{tile->rect, tile->elements};
    };
    const std::optional<absl::Status> status = session_.local_channels().Use(
        matrix_.spec.shape.elements() * SizeOf(matrix_.spec.type),
        [&](LocalChannel& channel) { return channel.Upload(matrix_.id, matrix_.spec.type, next); });
    return Resume(connection, status.value_or(absl::OkStatus()), std::move(last_two));
  }

  absl::Cord Encode(const Block& tile) {
    return EncodeUpload(matrix_.id, tile.rect, tile.elements.order(),
                        buffers_->Pack(tile.elements, matrix_.spec.type));
  }

  // After a broken connection or a damaged tile, resends those of a stream's tiles that are
  // missing. They go as the same rectangles, so it is harmless if the first copy is still on its
  // way.
  absl::Status Resume(int connection, absl::Status status, std::vector<Block> tiles) {
    v1::GetMissingTilesRequest request;
    request.set_matrix_id(matrix_.id);
    int failures = 0;
    while (absl::IsUnavailable(status) || absl::IsDataLoss(status)) {
      if (!session_.PauseBeforeRetry(++failures)) break;
      const auto gaps = session_.Call<v1::GetMissingTilesResponse>("GetMissingTiles", request);
      if (absl::IsUnavailable(gaps.status())) continue;
      if (!gaps.ok()) return absl::IsCancelled(gaps.status()) ? gaps.status() : status;
      const auto arrived = [&](const Block& tile) {
        return std::ranges::all_of(gaps->missing(), [&](const v1::Rect& gap) {
          return Intersect(FromProto(gap), tile.rect).empty();
        });
      };
      if (!gaps->truncated() && std::erase_if(tiles, arrived) > 0) failures = 0;
      if (tiles.empty()) return absl::OkStatus();
      const std::unique_ptr<Stream> stream = session_.OpenStream("UploadTiles", connection);
      const auto write = [&](const Block& tile) { return stream->Write(Encode(tile)); };
      if (std::ranges::all_of(tiles, write)) stream->EndWrites();
      status = stream->Finish();
    }
    return status;
  }

  SessionState& session_;
  const MatrixInfo& matrix_;
  TileQueue queue_;
  ProgressMeter meter_;
  const std::shared_ptr<BufferPool> buffers_ = std::make_shared<BufferPool>();
};

absl::StatusOr<v1::Matrix> FillAndCommit(SessionState& session, const MatrixInfo& matrix,
                                         BlockSource source) {
  Uploader uploader(session, matrix, source);
  RETURN_IF_ERROR(ForEachConnection(
      session.ConnectionsFor(matrix.spec.shape.elements() * SizeOf(matrix.spec.type)),
      std::bind_front(&Uploader::Drain, &uploader)));
  v1::CommitMatrixRequest request;
  request.set_matrix_id(matrix.id);
  return session.CallPatiently<v1::Matrix>("CommitMatrix", request);
}

}  // namespace

absl::StatusOr<Matrix> Upload(const std::shared_ptr<SessionState>& session, ScalarType type,
                              Shape shape, const MatrixOptions& options, BlockSource source) {
  v1::CreateMatrixRequest request;
  *request.mutable_spec() = ToProto(MatrixSpec{type, shape});
  request.mutable_spec()->set_layout(options.layout ? ToProto(*options.layout)
                                                    : v1::LAYOUT_UNSPECIFIED);
  request.set_name(options.name);
  if (options.ttl) *request.mutable_ttl() = ToProto(*options.ttl);
  request.set_vector(options.vector);
  request.set_session_id(session->id());
  request.set_scratch(session->scratch());
  RETURN_IF_ERROR(session->FlushReleased());
  ASSIGN_OR_RETURN(const v1::Matrix created,
                   session->CallPatiently<v1::Matrix>("CreateMatrix", request));

  const absl::StatusOr<v1::Matrix> committed = FillAndCommit(*session, FromProto(created), source);
  if (committed.ok()) return Access::MakeMatrix(session, FromProto(*committed));
  // Unlike a deletion, a release spares a matrix that has taken its name after all: the commit may
  // have succeeded unheard, and replaced the name's last holder.
  v1::RenewSessionRequest release;
  release.set_session_id(session->id());
  release.add_release(created.id());
  session->CleanUp("RenewSession", release.SerializeAsCord());
  session->Release(created.id());
  return committed.status();
}

absl::StatusOr<Matrix> Upload(const std::shared_ptr<SessionState>& session, HostView source,
                              ScalarType type, const MatrixOptions& options) {
  RETURN_IF_ERROR(CheckView(source));
  std::optional<Block> whole = Block{Whole(source.shape), source};
  return Upload(session, type, source.shape, options,
                [&]() -> absl::StatusOr<std::optional<Block>> { return std::exchange(whole, {}); });
}

}  // namespace tilewise::internal
