// Where Sort, Scan and SearchSorted work, and what that costs. Pure.
#pragma once

#include "core/indexing/tiling.h"

namespace tilewise::indexing {

// What makes columns of the lines along NumPy's `axis`.
constexpr Op TurnOf(int axis) { return axis == 0 ? Op::kNone : Op::kTranspose; }

struct Tiling {
  Distribution where;
  Shape tile;
};

// Whether the lines are so long and so few that all ranks sort each one together.
bool SortsAcrossRanks(const Distribution& a, int axis, const PoolShape& pool);
// Otherwise, whole lines on single ranks.
Tiling SortTiling(const Distribution& a, int axis, const PoolShape& pool);
// The distance between the samples that a rank takes of its sorted chunk.
constexpr Index SampleGap(Index chunk, int ranks) { return CeilDiv(chunk, Index{8} * ranks); }

// The ranks that share a line each hold one stretch of a tile, in their order.
Tiling ScanTiling(const Distribution& a, int axis, const PoolShape& pool);

Shape SearchTile(const Distribution& sorted, const Distribution& to, const PoolShape& pool);

// In bytes. `sorted` is a column.
Cost SortCost(ScalarType type, const Distribution& a, int axis, bool positions,
              const Distribution& to, const PoolShape& pool);
Cost ScanCost(ScalarType type, const Distribution& a, int axis, const Distribution& to,
              const PoolShape& pool);
Cost SearchCost(ScalarType type, const Distribution& sorted, const Distribution& values,
                const Distribution& to, const PoolShape& pool);

constexpr ScalarType ScanType(ScalarType type) {
  return type == ScalarType::kBool ? ScalarType::kInt64 : type;
}

}  // namespace tilewise::indexing
