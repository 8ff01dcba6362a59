// The sizes and layouts that the two-stage eigensolver shares with its plan. Pure.
#pragma once

#include <algorithm>

#include "core/distribution.h"

namespace tilewise {

// A pool with tiny blocks gets tiny sizes, so that small matrices pass through every stage.
inline bool HasTinyBlocks(const PoolShape& pool) { return pool.block < 32; }

// The band's width is that of QR's leaf. The GPU's kernels exist for these three values.
inline Index BandWidth(const PoolShape& pool, ScalarType type) {
  return HasTinyBlocks(pool) ? 8 : IsComplex(type) ? 32 : 64;
}

// How many columns are reduced to the band between two updates of the rest.
inline Index DeferredColumns(const PoolShape& pool) {
  return HasTinyBlocks(pool) ? 16 : pool.device.Tuned(128, 512);
}

// Up to this order, a Hermitian update computes both triangles.
inline Index LargestFullUpdate(const PoolShape& pool) {
  if (HasTinyBlocks(pool)) return 16;
  return std::max<Index>(pool.device.Tuned(512, 2048), 256 * pool.grid.ranks());
}

// How many sweeps of the chase run between two chances to cancel.
inline Index SweepsAtOnce(const PoolShape& pool) {
  return HasTinyBlocks(pool) ? 20 : pool.device.Tuned(256, 4096);
}

// Divide and conquer stops dividing at this order.
inline constexpr Index kLargestLeaf = 128;
inline Index LeafOrder(const PoolShape& pool, Index order) {
  return HasTinyBlocks(pool) ? 4 : order > 8192 ? kLargestLeaf : 64;
}

// How often the tridiagonal matrix is halved: at least once.
inline int MergeLevels(const PoolShape& pool, Index order) {
  int levels = 1;
  while (CeilDiv(order, Index{1} << levels) > LeafOrder(pool, order)) ++levels;
  return levels;
}

// How many columns of a merge's vectors are made at a time.
inline Index MergePanelWidth(const PoolShape& pool, Index order) {
  return std::min(CeilDiv(order, 2), HasTinyBlocks(pool) ? 5 : pool.device.panel_width());
}

// The fewest eigenvectors that a rank takes down the tree together.
inline Index LeastVectorChunk(const PoolShape& pool) { return HasTinyBlocks(pool) ? 4 : 128; }

// Of Vᴴ while it is formed: each rank has one stretch of whole eigenvectors, as rows.
inline Distribution VectorRowsLayout(const PoolShape& pool, Index order, Index vectors) {
  const Index share = std::max<Index>(1, CeilDiv(vectors, pool.grid.ranks()));
  return {{vectors, share, Spread::kWorld, pool.grid},
          {order, pool.block, Spread::kNone, pool.grid}};
}

// Of the tables for a level of merges, and for the leaves beside their vectors; see
// worker/device/merge_table.h.
inline constexpr Index kLeafTableColumns = 3;
inline constexpr Index kMergeTableColumns = 17;

// The elements of workspace in which a device may prepare a group of the chase's reflectors.
inline Index PreparedGroupElements(Index width, Index columns) {
  return 4 * (width + 8) * (columns + 8);
}

}  // namespace tilewise
