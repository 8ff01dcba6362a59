#include "server/transfer/tiling.h"

#include <bit>
#include <cmath>
#include <utility>

namespace tilewise::server {
namespace {

// Calls `visit(offset, bytes)` for each stretch of the tile's data that `rank` holds, in order.
template <typename Visitor>
void ForEachStretch(const TileShape& tile, int rank, Visitor visit) {
  const Distribution part = tile.matrix.Sub(tile.rect);
  const auto [inner, outer] = tile.order == Order::kColumnMajor ? part : part.Transposed();
  const std::vector<Run> inner_runs = inner.Runs(inner.PartOf(rank));
  const bool whole_lines = TotalLength(inner_runs) == inner.size;
  const int64_t size = SizeOf(tile.type);
  for (const Run& lines : outer.Runs(outer.PartOf(rank))) {
    if (whole_lines) {
      visit(lines.from * inner.size * size, lines.length * inner.size * size);
      continue;
    }
    for (Index line = lines.from; line < lines.from + lines.length; ++line) {
      for (const Run& run : inner_runs) {
        visit((line * inner.size + run.from) * size, run.length * size);
      }
    }
  }
}

// Goes through a cord from its start to its end.
class ChunkReader {
 public:
  explicit ChunkReader(const absl::Cord& cord) : next_(cord.chunk_begin()) {}

  // A null `to` skips the bytes.
  void Read(char* to, size_t length) {
    for (size_t done = 0; done < length;) {
      if (chunk_.empty()) {
        chunk_ = *next_;
        ++next_;
      }
      const size_t count = std::min(chunk_.size(), length - done);
      if (to != nullptr) chunk_.copy(to + done, count);
      chunk_.remove_prefix(count);
      done += count;
    }
  }

 private:
  absl::Cord::ChunkIterator next_;
  std::string_view chunk_;
};

absl::Cord Owning(char* buffer, size_t bytes) {
  return absl::MakeCordFromExternal({buffer, bytes}, [buffer] { delete[] buffer; });
}

absl::Cord Gather(const TileShape& tile, const Piece& piece, const absl::Cord& data) {
  const size_t bytes = piece.local.shape().elements() * SizeOf(tile.type);
  char* const buffer = new char[bytes];
  char* next = buffer;
  ChunkReader reader(data);
  int64_t passed = 0;
  ForEachStretch(tile, piece.rank, [&](int64_t offset, int64_t length) {
    reader.Read(nullptr, offset - std::exchange(passed, offset + length));
    reader.Read(std::exchange(next, next + length), length);
  });
  return Owning(buffer, bytes);
}

}  // namespace

std::vector<Piece> TileHolders(const TileShape& tile) {
  std::vector<Piece> pieces;
  for (int rank = 0; rank < tile.matrix.grid().ranks(); ++rank) {
    const Rect local = tile.matrix.LocalRect(tile.rect, rank);
    if (!local.empty()) pieces.push_back({rank, local});
  }
  return pieces;
}

std::vector<Piece> SplitTile(const TileShape& tile, const absl::Cord& data) {
  std::vector<Piece> pieces = TileHolders(tile);
  if (!pieces.empty() && pieces[0].local.shape() == tile.rect.shape()) {
    for (Piece& piece : pieces) piece.data = data;
  } else {
    for (Piece& piece : pieces) piece.data = Gather(tile, piece, data);
  }
  return pieces;
}

std::vector<Piece> TileSources(const TileShape& tile) {
  std::vector<Piece> pieces = TileHolders(tile);
  std::erase_if(pieces, [&](const Piece& piece) { return tile.matrix.CopyOf(piece.rank) != 0; });
  return pieces;
}

absl::Cord JoinTile(const TileShape& tile, const std::vector<Piece>& pieces) {
  if (pieces.size() == 1) return pieces.front().data;
  const size_t bytes = tile.rect.shape().elements() * SizeOf(tile.type);
  char* const buffer = new char[bytes];
  for (const Piece& piece : pieces) {
    ChunkReader reader(piece.data);
    ForEachStretch(tile, piece.rank,
                   [&](size_t offset, size_t length) { reader.Read(buffer + offset, length); });
  }
  return Owning(buffer, bytes);
}

TileWalk::TileWalk(Rect window, Index tile_elements) : window_(window) {
  if (window.empty()) return;
  const Index edge = std::bit_floor(static_cast<uint64_t>(std::sqrt(tile_elements)));
  tile_.cols = std::min(window.cols, tile_elements / std::min(window.rows, edge));
  tile_.rows = std::min(window.rows, tile_elements / tile_.cols);
}

std::optional<Rect> TileWalk::Next() {
  if (window_.empty() || row_ >= window_.rows) return std::nullopt;
  const Rect tile =
      Intersect(window_, {window_.row + row_, window_.col + col_, tile_.rows, tile_.cols});
  col_ += tile_.cols;
  if (col_ >= window_.cols) {
    col_ = 0;
    row_ += tile_.rows;
  }
  return tile;
}

}  // namespace tilewise::server
