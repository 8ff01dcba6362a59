// Moves tiles between a client's stream and the ranks that own their elements.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/pool/pool.h"
#include "server/store/matrix_file.h"
#include "server/transfer/coverage.h"
#include "server/transfer/transfer_slots.h"
#include "tilewise/v1/matrix.pb.h"

namespace tilewise::server {

// A matrix on the ranks of one pool. It is not freed while a copy of `pin` lives, so every command
// holds one until it is answered. Dropping the last copy takes the gateway's mutex.
struct Resident {
  std::shared_ptr<Pool> pool;  // null if the matrix is in the state directory alone
  uint64_t id = 0;
  MatrixSpec spec;
  std::shared_ptr<void> pin;
  uint64_t generation = 0;

  TileShape Tile(Rect rect, Order order) const {
    return {pool->shape().Distribute(spec), spec.type, rect, order};
  }
};

// What all the streams of one upload share. Thread-safe.
class Upload {
 public:
  // With a file, a tile counts once it is there, whatever becomes of the pool.
  explicit Upload(Shape shape, std::unique_ptr<MatrixFile> file = nullptr)
      : file_(std::move(file)), coverage_(shape) {}

  MatrixFile* file() const { return file_.get(); }
  bool sealed() const { return sealed_; }

  absl::Status BeginTile(Rect tile);
  void EndTile(Rect tile, const absl::Status& status);
  std::vector<Rect> Missing(size_t limit);
  // Waits for the tiles that are on their way. Refuses later ones, unless some are missing.
  absl::Status Seal(const Call& call);

 private:
  const std::unique_ptr<MatrixFile> file_;
  Mutex mutex_;
  std::condition_variable settled_;
  Coverage coverage_ ABSL_GUARDED_BY(mutex_);
  int64_t on_their_way_ ABSL_GUARDED_BY(mutex_) = 0;
  std::atomic<bool> sealed_ = false;
  absl::Status error_ ABSL_GUARDED_BY(mutex_);  // a rank or the file failed to store a tile
};

// For transfers that end only with their pool.
class OwnCall : public Call {
 public:
  bool Ended() const override { return false; }
  void Abort() override {}
};

absl::Status CheckInside(Rect tile, Shape matrix);
// Checks a tile's bounds, length and checksum against the matrix that it is part of.
absl::Status CheckTile(const SharedTile& tile, ScalarType type, Shape matrix);

// Sends one stream's tiles to their owners, a few ahead of the answers. Not thread-safe.
class TileWriter {
 public:
  explicit TileWriter(const Call& call) : call_(call) {}

  // With `in_place`, which says where the tile's data lies, the ranks read it from there.
  absl::Status Write(const Resident& matrix, const std::shared_ptr<Upload>& upload,
                     const SharedTile& tile, const internal::ClientTile* in_place = nullptr);
  // Returns when the ranks have every tile.
  absl::Status Flush() { return WaitUntilAtMost(0); }

 private:
  struct Unanswered {
    std::shared_ptr<Replies> replies;
    int64_t cost = 0;
    bool in_file = false;
  };

  absl::Status WaitUntilAtMost(int64_t cost);

  const Call& call_;
  std::deque<Unanswered> unanswered_;
  int64_t cost_ = 0;
};

// The tile's data, from the answers of its sources.
absl::StatusOr<absl::Cord> AwaitTile(const TileShape& tile, Replies& replies, const Call& call);

// Fills `tile` with each part of the window in turn, and calls `send`, which returns false if the
// client has gone. Reads ahead while it sends. Leaves out the first `skipped` parts.
absl::Status ReadTiles(const Resident& matrix, Rect window, Order order, TransferSlots& slots,
                       Call& call, SharedTile& tile, absl::FunctionRef<bool()> send,
                       int64_t skipped = 0);

}  // namespace tilewise::server
