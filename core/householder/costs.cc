#include "core/householder/costs.h"

#include <algorithm>

#include "core/householder/blocking.h"

namespace tilewise {
namespace {

// Of bringing panels of reflectors to ranks that hold so many of their rows: two triangles, and
// unless a panel is used where it lies, up to three copies of it beside its packed pieces.
Cost PanelsCost(const Distribution& vectors, Index rows, Index width, bool aligned, Op stored) {
  const Index copies =
      aligned ? (stored == Op::kNone ? 0 : 1) : (vectors.cols.size > width ? 3 : 2);
  const Index packed = aligned ? 0 : LargestPanel(vectors, Cut::kCols, width);
  return {aligned || HeldWhole(vectors) ? 0 : rows * vectors.cols.size,
          width * (2 * width + copies * rows) + packed};
}

// Of applying k reflectors to the rows of `c`: four chunks of Vᴴ·C, and V·Tᴴ where that is smaller.
Cost UpdateCost(const PoolShape& pool, const Distribution& c, Index k, Index width) {
  const bool summed = c.rows.parts() > 1;
  const auto [rows, count] = c.MaxLocalShape();
  const Index chunk = std::min(count, UpdateChunk(pool, width, summed) + 1);
  return {summed ? 2 * k * count : 0, width * (4 * chunk + std::min(count, rows))};
}

// The most rows that a rank has of any panel, once SharedRows has dealt them.
Index MostSharedRows(const Distribution& matrix, Index width) {
  return SharedRows(matrix.Sub({0, 0, matrix.rows.size, width})).MaxLocalSize();
}

}  // namespace

// A few squares of a panel and of a leaf, TSQR's tree, and the update. Unless A's rows are dealt to
// all ranks, each panel also travels out and back.
Cost QrCost(const PoolShape& pool, const Distribution& a) {
  const auto [width, k] = BlockFactorsShape(pool, std::min(a.rows.size, a.cols.size));
  if (k == 0) return {};
  const Index ranks = a.grid().ranks();
  const Index rows = MostSharedRows(a, width);
  const Index leaf = std::min(width, LeafWidth(pool, ScalarType::kFloat64));
  const Cost in_place =
      UpdateCost(pool, a, k, width) + ColumnsCost({rows, leaf}) +
      Cost{HeldWhole(a) ? 0 : 8 * k * width,
           5 * width * width +
               leaf * leaf * (15 + ranks + 2 * (rows + ranks * leaf) / kTsqrTileRows)};
  if (a.rows.parts() == ranks) return in_place;
  return in_place +
         Holding(2 * rows * width, {PanelsCost(a.Sub({0, 0, a.rows.size, k}), a.rows.MaxLocalSize(),
                                               width, false, Op::kNone)});
}

Cost ApplyQCost(const PoolShape& pool, const Distribution& vectors, Side side,
                const Distribution& c, Op stored) {
  const auto [width, k] = BlockFactorsShape(pool, vectors.cols.size);
  if (k == 0 || c.shape().empty()) return {};
  const Distribution facing = side == Side::kLeft ? c : c.Transposed();
  const bool aligned = Aligned(vectors, {facing.rows, vectors.cols.Replicated()});
  return PanelsCost(vectors, facing.rows.MaxLocalSize(), width, aligned, stored) +
         UpdateCost(pool, facing, k, width);
}

Cost BlockFactorsCost(const PoolShape& pool, const Distribution& vectors, Op stored) {
  const auto [width, k] = BlockFactorsShape(pool, vectors.cols.size);
  const bool aligned = vectors.cols.parts() == 1;
  const Index rows = aligned ? vectors.rows.MaxLocalSize() : MostSharedRows(vectors, width);
  return PanelsCost(vectors, rows, width, aligned, stored) +
         Cost{HeldWhole(vectors) ? 0 : 2 * k * width, k + 3 * width * width};
}

}  // namespace tilewise
