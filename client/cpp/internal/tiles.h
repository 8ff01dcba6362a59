// Cuts matrices into tiles, and turns tiles into messages and back with one copy each way.
#pragma once

#include <map>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "client/cpp/host_matrix.h"
#include "tilewise/v1/matrix.pb.h"

namespace tilewise::internal {

// Squarish rectangles of at most `elements` that cover `shape`, numbered along `order`.
class Tiling {
 public:
  Tiling(Shape shape, Index elements, Order order);

  Index size() const { return counts_.elements(); }
  Rect operator[](Index index) const;

 private:
  Shape shape_;
  Order order_;
  Shape tile_;
  Shape counts_;
};

// An UploadTilesRequest that borrows `data`, the packed elements of `rect`.
absl::Cord EncodeUpload(uint64_t matrix_id, Rect rect, Order order, absl::Cord data);

// A tile whose elements are still in the buffers that they arrived in.
struct ReceivedTile {
  v1::Tile header;
  absl::Cord data;
};

// The tile of a DownloadTilesResponse, if it has one.
absl::StatusOr<std::optional<ReceivedTile>> DecodeDownload(const absl::Cord& response);

// Checks tiles and writes them into a view.
class TileSink {
 public:
  explicit TileSink(MutableHostView out);

  // DATA_LOSS if the tile is damaged.
  absl::Status Add(const ReceivedTile& tile);
  // DATA_LOSS unless the tiles have covered every element exactly once.
  absl::Status CheckComplete() const;

 private:
  void AddCorners(Rect rect, int sign);

  MutableHostView out_;
  // The mixed second difference of (times covered − 1), which is non-zero only at corners. It
  // vanishes exactly when every element is covered once.
  std::map<std::pair<Index, Index>, Index> corners_;
};

}  // namespace tilewise::internal
