#include "core/householder/blocking.h"

#include <algorithm>

namespace tilewise {

// A pool with tiny blocks gets narrow panels, so that a panel never spans many of them.
Shape BlockFactorsShape(const PoolShape& pool, Index k) {
  return {std::min({k, pool.device.panel_width(), 8 * pool.block}), k};
}

// A row of a leaf fits a GPU thread's registers.
Index LeafWidth(const PoolShape& pool, ScalarType type) {
  return std::min<Index>(IsComplex(type) ? 32 : 64, 2 * pool.block);
}

// Smaller chunks let each sum travel while the next is computed.
Index UpdateChunk(const PoolShape& pool, Index width, bool summed) {
  const Index projection_elements = pool.device.Tuned(1 << 20, 1 << 24);  // bounds Vᴴ·C
  return CeilDiv(projection_elements, width * (summed ? 4 : 1));
}

Index LongestPlainSum(const PoolShape& pool) { return pool.device.Tuned(4096, 32768); }

Axis SharedRows(const Distribution& panel) {
  const Grid& grid = panel.grid();
  if (panel.rows.parts() == grid.ranks()) return panel.rows;
  const auto [rows, cols] = panel.shape();
  return {rows, std::max({Index{1}, cols, CeilDiv(rows, grid.ranks())}), Spread::kWorld, grid};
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
