// Which parts of a matrix an upload has covered.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/status/status.h"
#include "core/shape.h"

namespace tilewise::server {

// Takes any rectangles in any order. A tile is claimed when it arrives, and counts once its ranks
// have acknowledged it. Not thread-safe.
class Coverage {
 public:
  static constexpr int64_t kMaxTiles = 1 << 22;

  explicit Coverage(Shape shape) : shape_(shape) {}

  // `tile` is not empty, lies inside the matrix and has sides below 2³¹. It may repeat an earlier
  // tile exactly; any other overlap is an error.
  absl::Status Claim(Rect tile);
  void Acknowledge(Rect tile);

  Index missing_elements() const { return shape_.elements() - acknowledged_; }
  // Up to `limit` disjoint rectangles that no acknowledged tile covers. O(tiles · log tiles).
  std::vector<Rect> Missing(size_t limit) const;

 private:
  struct Entry {
    Index row = 0;
    Index col = 0;
    int32_t rows = 0;
    int32_t cols = 0;

    Rect rect() const { return {row, col, rows, cols}; }
  };
  // By band of 2^shift rows, then from left to right.
  struct BandOrder {
    int shift = 0;

    bool operator()(const Entry& a, const Entry& b) const {
      return std::tuple(a.row >> shift, a.col, a.row) < std::tuple(b.row >> shift, b.col, b.row);
    }
  };

  std::optional<Rect> FindOverlap(Rect tile) const;

  Shape shape_;
  // Tiles grouped by ⌈log₂⌉ of their height and width. Those of a group are disjoint and of nearly
  // one size, so only a few can start near a rectangle without touching it.
  std::map<std::pair<int, int>, absl::btree_set<Entry, BandOrder>> groups_;
  std::set<std::pair<Index, Index>> unacknowledged_;  // their top left corners
  int64_t tiles_ = 0;
  Index acknowledged_ = 0;
};

}  // namespace tilewise::server
