#include "core/indexing/tiling.h"

#include <algorithm>

#include "core/indexing/sort_bytes.h"

namespace tilewise::indexing {

Index TileElements(const PoolShape& pool) {
  const Index block = std::min<Index>(pool.block, 1024);
  return 32 * block * block;
}

Shape TileOf(const Distribution& a, Index elements) {
  const auto extent = [](const Axis& axis, Index local) {
    const Index lines = std::max<Index>(1, local);
    if (axis.parts() == 1) return lines;
    return std::max<Index>(1, lines / axis.block) * axis.block * axis.parts();
  };
  const Index fewest_cols = std::max<Index>(1, Share(a.cols, extent(a.cols, 1)));
  const Index rows = extent(a.rows, elements / fewest_cols);
  const Index cols = extent(a.cols, elements / std::max<Index>(1, Share(a.rows, rows)));
  return {std::min(rows, std::max<Index>(1, a.rows.size)),
          std::min(cols, std::max<Index>(1, a.cols.size))};
}

Index Share(const Axis& axis, Index extent) {
  Axis stretch = axis.Sub(0, std::min(extent, axis.size));
  stretch.offset = 0;
  return stretch.LocalSize(0);
}

Index Share(const Distribution& a, Shape tile) {
  return Share(a.rows, tile.rows) * Share(a.cols, tile.cols);
}

// The panel in use and the next, with that one's packed and unpacked pieces.
Index CopyRoom(const Distribution& from, const Distribution& to, Shape tile) {
  return Aligned(from, to) ? 0 : 3 * Share(to, tile) + Share(from, tile);
}

Index InputRoom(const Distribution& from, const Distribution& where, Shape tile) {
  return Aligned(from, where) ? 0 : Share(where, tile) + CopyRoom(from, where, tile);
}

Index OutputRoom(const Distribution& where, const Distribution& to, Shape tile) {
  return Aligned(where, to) ? 0 : Share(where, tile) + CopyRoom(where, to, tile);
}

Distribution InChunks(Index length, Grid grid) {
  const Index chunk = std::max<Index>(1, CeilDiv(length, grid.ranks()));
  return {{length, chunk, Spread::kWorld, grid}, {1, 1, Spread::kNone, grid}};
}

// The items' order and their sorted owners, and where each rank's items begin.
int64_t RouteBytes(Index items, int ranks) { return 16 * (items + ranks + 1) + SortBytes(items); }

}  // namespace tilewise::indexing
