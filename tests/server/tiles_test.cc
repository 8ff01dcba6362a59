// Upload coverage and tile splitting, against models that go element by element.
#include <gtest/gtest.h>

#include <cstring>
#include <random>

#include "server/transfer/coverage.h"
#include "server/transfer/tiling.h"

namespace tilewise::server {
namespace {

Rect RandomRect(std::mt19937& random, Shape shape, Index max_side) {
  const auto below = [&](Index end) { return static_cast<Index>(random() % end); };
  const Index row = below(shape.rows);
  const Index col = below(shape.cols);
  return {row, col, 1 + below(std::min(max_side, shape.rows - row)),
          1 + below(std::min(max_side, shape.cols - col))};
}

// How many of the rectangles hold each element.
std::vector<int> Paint(Shape shape, const std::vector<Rect>& rects) {
  std::vector<int> counts(shape.elements());
  for (const Rect& rect : rects) {
    EXPECT_TRUE(Contains(shape, rect) && !rect.empty()) << ToString(rect);
    for (Index i = rect.row; i < rect.row + rect.rows; ++i) {
      for (Index j = rect.col; j < rect.col + rect.cols; ++j) ++counts.at(i * shape.cols + j);
    }
  }
  return counts;
}

TEST(Coverage, AgreesWithABitmap) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    const Shape shape = RandomRect(random, {60, 60}, 40).shape();
    Coverage coverage(shape);
    std::vector<Rect> claimed;
    std::vector<Rect> acknowledged;
    for (int attempt = 0; attempt < 80; ++attempt) {
      const Rect tile = RandomRect(random, shape, 1 + round % 20);
      const bool resent = std::ranges::count(claimed, tile) > 0;
      const bool free =
          std::ranges::all_of(claimed, [&](Rect other) { return Intersect(tile, other).empty(); });
      ASSERT_EQ(coverage.Claim(tile).ok(), resent || free) << ToString(tile);
      if (!free) continue;
      claimed.push_back(tile);
      if (random() % 4 == 0) continue;
      coverage.Acknowledge(tile);
      coverage.Acknowledge(tile);
      acknowledged.push_back(tile);
    }
    const std::vector<int> covered = Paint(shape, acknowledged);
    ASSERT_EQ(coverage.missing_elements(), std::ranges::count(covered, 0));
    const std::vector<Rect> gaps = coverage.Missing(10'000);
    const std::vector<int> missing = Paint(shape, gaps);
    const std::vector<Rect> few_gaps = coverage.Missing(3);
    const std::vector<int> some_missing = Paint(shape, few_gaps);
    ASSERT_EQ(few_gaps.size(), std::min<size_t>(3, gaps.size()));
    for (size_t i = 0; i < covered.size(); ++i) {
      ASSERT_EQ(covered[i] + missing[i], 1);
      ASSERT_LE(some_missing[i], missing[i]);
    }
  }
}

TEST(Coverage, NamesBothRectanglesOfAnOverlap) {
  Coverage coverage({10, 10});
  ASSERT_TRUE(coverage.Claim({0, 0, 4, 4}).ok());
  EXPECT_TRUE(coverage.Claim({3, 2, 5, 6})
                  .message()
                  .starts_with("the tile 5×6 at (3, 2) overlaps the earlier tile 4×4 at (0, 0)"));
}

// Anything quadratic would take hours here.
TEST(Coverage, TakesHalfAMillionRowsOrColumns) {
  constexpr Index kLines = 500'000;
  for (const bool by_rows : {true, false}) {
    const auto turned = [&](Rect r) { return by_rows ? r : Rect{r.col, r.row, r.cols, r.rows}; };
    Coverage coverage(turned({0, 0, kLines, 8}).shape());
    for (Index i = 0; i < kLines; ++i) {
      const Rect line = turned({i * 7919 % kLines, 0, 1, 5});
      ASSERT_TRUE(coverage.Claim(line).ok());
      coverage.Acknowledge(line);
    }
    EXPECT_EQ(coverage.Missing(10), std::vector{turned({0, 5, kLines, 3})});
  }
}

// The elements of `rect` in `order`, where element (i, j) is `value(i, j)`.
template <typename Value>
std::string Pack(Rect rect, Order order, Value value) {
  std::string data;
  for (Index k = 0; k < rect.shape().elements(); ++k) {
    const Index i = order == Order::kRowMajor ? k / rect.cols : k % rect.rows;
    const Index j = order == Order::kRowMajor ? k % rect.cols : k / rect.rows;
    const float element = value(rect.row + i, rect.col + j);
    data.append(reinterpret_cast<const char*>(&element), sizeof element);
  }
  return data;
}

void CheckSplitAndJoin(const TileShape& tile) {
  const auto global = [](Index i, Index j) { return static_cast<float>(i * 100 + j); };
  const Axis& rows = tile.matrix.rows;
  const Axis& cols = tile.matrix.cols;
  const auto shard = [&](const Piece& piece) {
    return Pack(piece.local, tile.order, [&](Index i, Index j) {
      return global(rows.GlobalIndex(i, rows.PartOf(piece.rank)),
                    cols.GlobalIndex(j, cols.PartOf(piece.rank)));
    });
  };
  const std::string data = Pack(tile.rect, tile.order, global);
  size_t sent = 0;
  absl::Cord chunks;
  for (size_t i = 0; i < data.size(); i += 601)
    chunks.Append(absl::Cord(std::string_view(data).substr(i, 601)));
  for (const Piece& piece : SplitTile(tile, chunks)) {
    ASSERT_EQ(std::string(piece.data), shard(piece));
    sent += piece.data.size();
  }
  ASSERT_EQ(sent, data.size() * tile.matrix.copies());

  std::vector<Piece> sources = TileSources(tile);
  size_t received = 0;
  for (Piece& piece : sources) {
    const std::string bytes = shard(piece);
    for (size_t i = 0; i < bytes.size(); i += 601) {  // chunks end inside elements
      piece.data.Append(absl::Cord(std::string_view(bytes).substr(i, 601)));
    }
    received += bytes.size();
  }
  ASSERT_EQ(received, data.size());
  ASSERT_EQ(std::string(JoinTile(tile, sources)), data);
}

TEST(Tiling, EachRankGetsAndGivesItsOwnElements) {
  std::mt19937 random(2);
  const Shape shape{67, 53};
  for (const Grid grid : {Grid{1, 1}, Grid{1, 2}, Grid{2, 2}, Grid{2, 3}, Grid{3, 1}}) {
    for (const Layout layout : {Layout::kGrid, Layout::kTall, Layout::kWide, Layout::kReplicated}) {
      for (int round = 0; round < 20; ++round) {
        const PoolShape pool{grid, 1 + round % 7};
        ASSERT_NO_FATAL_FAILURE(CheckSplitAndJoin(
            {pool.Distribute(shape, layout), ScalarType::kFloat32, RandomRect(random, shape, 67),
             round % 2 == 0 ? Order::kRowMajor : Order::kColumnMajor}));
      }
    }
  }
}

TEST(Tiling, ASingleOwnerSharesTheTilesBytes) {
  std::string data(64 * 64 * 8, 'x');
  const char* const bytes = data.data();
  const Distribution matrix = PoolShape{{2, 2}, 64}.Distribute({256, 256}, Layout::kGrid);
  const std::vector<Piece> pieces =
      SplitTile({matrix, ScalarType::kFloat64, {64, 128, 64, 64}}, absl::Cord(std::move(data)));
  ASSERT_EQ(pieces.size(), 1);
  EXPECT_EQ(pieces[0].rank, 2);
  EXPECT_EQ(static_cast<const void*>(pieces[0].data.TryFlat()->data()), bytes);
}

TEST(TileWalk, CoversAWindowOnceInFullTiles) {
  const struct {
    Rect window;
    Shape first;
  } cases[] = {{{3, 4, 0, 9}, {}},         {{3, 4, 1, 1}, {1, 1}},     {{3, 4, 50, 70}, {16, 16}},
               {{0, 0, 900, 2}, {128, 2}}, {{1, 0, 2, 900}, {2, 128}}, {{0, 0, 40, 20}, {16, 16}}};
  for (const auto& [window, first] : cases) {
    TileWalk walk(window, 256);
    std::vector<Rect> tiles;
    while (const std::optional<Rect> tile = walk.Next()) tiles.push_back(*tile);
    const Shape shape{window.row + window.rows, window.col + window.cols};
    EXPECT_EQ(tiles.empty() ? Shape{} : tiles[0].shape(), first);
    EXPECT_EQ(Paint(shape, tiles),
              Paint(shape, window.empty() ? std::vector<Rect>{} : std::vector{window}));
  }
}

}  // namespace
}  // namespace tilewise::server
