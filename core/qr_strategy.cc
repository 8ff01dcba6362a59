#include "core/qr_strategy.h"

#include <algorithm>

namespace tilewise {
namespace {

struct Tuning {
  // Narrower panels lose BLAS rate, and wider ones spend more on their triangles.
  Index panel_width;
  // Bounds Vᴴ·C.
  Index projection_elements;
  Index longest_plain_sum;
};
constexpr Tuning kCpu{256, Index{1} << 20, 4096};
constexpr Tuning kGpu{1024, Index{1} << 24, 32768};

const Tuning& TuningOf(const PoolShape& pool) { return pool.gpu ? kGpu : kCpu; }

// The most rows that a rank has of any panel, once SharedRows has dealt them.
Index MostSharedRows(const Distribution& matrix, Index width) {
  return SharedRows(matrix.Sub({0, 0, matrix.rows.size, width})).MaxLocalSize();
}

// Brings the panels of `vectors` to ranks that hold at most `rows` rows. Two are held at a time,
// each with its explicit triangle, beside the pieces of the one that travels.
Cost PanelsCost(const Distribution& vectors, Index rows, Index width, bool aligned, Op stored) {
  const Index triangles = 2 * width * width;
  const Index panel = rows * width;
  const Index held = vectors.cols.size > width ? 2 * panel : panel;
  if (aligned) return {0, triangles + (stored == Op::kNone ? 0 : panel)};
  const bool travels = vectors.copies() < vectors.grid().ranks();
  return {travels ? rows * vectors.cols.size : 0,
          triangles + held + panel + LargestPanel(vectors, Cut::kCols, width)};
}

// Two projections are in flight, and a compensated sum takes two more. V·Tᴴ is formed where it has
// fewer rows than there are vectors. Q acts on `c`'s rows.
Cost UpdateCost(const PoolShape& pool, const Distribution& c, Index k, Index width) {
  const bool summed = c.rows.parts() > 1;
  const Index count = c.cols.MaxLocalSize();
  const Index projection = width * std::min(count, UpdateChunk(pool, width, summed) + 1);
  return {summed ? 2 * k * count : 0,
          4 * projection + width * std::min(count, c.rows.MaxLocalSize())};
}

}  // namespace

// A pool with tiny blocks gets narrow panels, so that a panel never spans many of them.
Shape BlockFactorsShape(const PoolShape& pool, Index k) {
  return {std::min({k, TuningOf(pool).panel_width, 8 * pool.block}), k};
}

// A row of a leaf fits a GPU thread's registers.
Index LeafWidth(const PoolShape& pool, ScalarType type) {
  return std::min<Index>(IsComplex(type) ? 32 : 64, 2 * pool.block);
}

// Smaller chunks let each sum travel while the next is computed.
Index UpdateChunk(const PoolShape& pool, Index width, bool summed) {
  return CeilDiv(TuningOf(pool).projection_elements, width * (summed ? 4 : 1));
}

Index LongestPlainSum(const PoolShape& pool) { return TuningOf(pool).longest_plain_sum; }

Axis SharedRows(const Distribution& panel) {
  const Grid& grid = panel.grid();
  if (panel.rows.parts() == grid.ranks()) return panel.rows;
  const auto [rows, cols] = panel.shape();
  return {rows, std::max({Index{1}, cols, CeilDiv(rows, grid.ranks())}), Spread::kWorld, grid};
}

Cost QrCost(const PoolShape& pool, const Distribution& a) {
  const auto [width, k] = BlockFactorsShape(pool, std::min(a.rows.size, a.cols.size));
  if (k == 0) return {};
  const int ranks = a.grid().ranks();
  const Index shared_rows = MostSharedRows(a, width);
  const Index leaf = std::min(width, LeafWidth(pool, ScalarType::kFloat64));
  // Each level of TSQR's tree is at most a quarter of the one below it.
  const Index stacks = 2 * leaf * leaf * ((shared_rows + ranks * leaf) / kTsqrTileRows + 2);
  const Cost panel{ranks > 1 && a.copies() < ranks ? 8 * k * width : 0,
                   5 * width * width + (8 + ranks) * leaf * leaf + leaf + 2 + stacks};
  const Cost in_place = panel + UpdateCost(pool, a, k, width);
  if (a.rows.parts() == ranks) return in_place;
  const Distribution vectors = a.Sub({0, 0, a.rows.size, k});
  return in_place + PanelsCost(vectors, a.rows.MaxLocalSize(), width, false, Op::kNone) +
         Cost{0, 2 * shared_rows * width};
}

Cost BlockFactorsCost(const PoolShape& pool, const Distribution& vectors, Op stored) {
  const auto [width, k] = BlockFactorsShape(pool, vectors.cols.size);
  if (k == 0) return {};
  const bool aligned = vectors.cols.parts() == 1;
  const Index rows = aligned ? vectors.rows.MaxLocalSize() : MostSharedRows(vectors, width);
  return PanelsCost(vectors, rows, width, aligned, stored) +
         Cost{vectors.copies() < vectors.grid().ranks() ? 2 * k * width : 0, 3 * width * width};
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

double QrFlops(Shape a) {
  const auto k = static_cast<double>(std::min(a.rows, a.cols));
  return 2 * k * k * (static_cast<double>(std::max(a.rows, a.cols)) - k / 3);
}

double ApplyQFlops(Shape vectors, Index count) {
  const auto k = static_cast<double>(vectors.cols);
  return 2 * k * static_cast<double>(count) * (2 * static_cast<double>(vectors.rows) - k);
}

}  // namespace tilewise
