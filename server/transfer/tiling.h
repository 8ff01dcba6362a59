// Cuts tiles into the pieces that ranks own, and puts them together again. Pure.
#pragma once

#include <optional>
#include <vector>

#include "absl/strings/cord.h"
#include "core/distribution.h"

namespace tilewise::server {

// A rectangle of a distributed matrix, with its elements packed in `order`.
struct TileShape {
  Distribution matrix;
  ScalarType type = ScalarType::kFloat64;
  Rect rect;
  Order order = Order::kRowMajor;
};

// One rank's part of a tile, packed in the tile's order.
struct Piece {
  int rank = 0;
  Rect local;
  absl::Cord data;
};

// A piece, without data, for every rank that holds some of the tile.
std::vector<Piece> TileHolders(const TileShape& tile);

// Those pieces with their data. A rank that holds the whole tile shares `data`.
std::vector<Piece> SplitTile(const TileShape& tile, const absl::Cord& data);

// The pieces, without data, that hold each element of the tile once.
std::vector<Piece> TileSources(const TileShape& tile);

// The tile's data from its sources, each of which has its full length. A single one is shared.
absl::Cord JoinTile(const TileShape& tile, const std::vector<Piece>& pieces);

// Walks a window in tiles of at most `tile_elements`, as square as the window allows.
class TileWalk {
 public:
  TileWalk(Rect window, Index tile_elements);

  // In the coordinates of the matrix. Nothing after the last.
  std::optional<Rect> Next();

 private:
  Rect window_;
  Shape tile_;
  Index row_ = 0;
  Index col_ = 0;
};

}  // namespace tilewise::server
