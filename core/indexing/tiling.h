// How indexing and sorting cut a matrix into tiles of bounded size, and what a tile costs. Pure.
#pragma once

#include "core/cost/panels.h"
#include "core/distribution.h"

namespace tilewise::indexing {

// About how many elements a rank works on between two checkpoints.
Index TileElements(const PoolShape& pool);

// A tile of which a rank holds about so many elements. It is as tall as it can be, and has whole
// cycles of blocks, so that all ranks have a share.
Shape TileOf(const Distribution& a, Index elements);

// The most that a rank holds of a stretch of an axis, or of a tile, wherever that starts.
Index Share(const Axis& axis, Index extent);
Index Share(const Distribution& a, Shape tile);

// The elements that Copy needs for one tile.
Index CopyRoom(const Distribution& from, const Distribution& to, Shape tile);
// The same for a tile that is copied to `where` to be read, or made there and copied to `to`.
Index InputRoom(const Distribution& from, const Distribution& where, Shape tile);
Index OutputRoom(const Distribution& where, const Distribution& to, Shape tile);

// One column, of which each rank holds one stretch, in the order of the ranks.
Distribution InChunks(Index length, Grid grid);

// What a Route takes for so many items, apart from the items themselves.
int64_t RouteBytes(Index items, int ranks);

}  // namespace tilewise::indexing
