#include "core/streaming_strategy.h"

#include <algorithm>
#include <numeric>

#include "core/qr_strategy.h"

namespace tilewise {
namespace {

// A window of t×t takes 16·t bytes for each 2·t² flops, so at 55 TFLOP/s and 40 GB/s the copies
// hide from t = 11,000 on.
Index LargestEdge(bool gpu) { return gpu ? 20480 : 2048; }

// Windows that start at multiples of this are all dealt alike. Alone, it keeps columns aligned.
Index Granule(const Axis& a, const Axis& b) {
  const int parts = std::lcm(a.parts(), b.parts());
  return parts == 1 ? std::min<Index>(a.block, 128) : a.block * parts;
}

// Equal windows of about `wanted`.
Index Window(Index size, Index wanted, Index granule) {
  const Index count = CeilDiv(size, std::max(granule, wanted / granule * granule));
  return std::min(size, CeilDiv(size, count * granule) * granule);
}

// One window is in use while the next travels.
Index Slots(const Distribution& window) { return 2 * window.MaxLocalShape().elements(); }

Index Repeated(Index received, double times) {
  return static_cast<Index>(std::min(static_cast<double>(received) * times, 0x1p56));
}

StreamedGemmStrategy WithEdge(const Distribution& a, const Distribution& b, const Distribution& c,
                              bool gpu, Index edge) {
  const Index m = Window(c.rows.size, edge * c.rows.parts(), Granule(c.rows, a.rows));
  const Index n = Window(c.cols.size, edge * c.cols.parts(), Granule(c.cols, b.cols));
  const Distribution c_window = c.Sub({0, 0, m, n});
  const Index longer = std::max(c_window.rows.MaxLocalSize(), c_window.cols.MaxLocalSize());
  const Index depth = edge * edge / 8 / longer * std::min(a.cols.parts(), b.rows.parts());
  const Index k = Window(a.cols.size, depth, Granule(a.cols, b.rows));
  const Distribution a_window = a.Sub({0, 0, m, k});
  const Distribution b_window = b.Sub({0, 0, k, n});
  const GemmStrategy each = ChooseGemmStrategy(a_window, b_window, c_window, gpu);
  const double products = static_cast<double>(CeilDiv(c.rows.size, m)) *
                          static_cast<double>(CeilDiv(c.cols.size, n)) *
                          static_cast<double>(CeilDiv(a.cols.size, k));
  const Index factors = Slots(a_window) + Slots(b_window);
  return {{m, n, k},
          each,
          {Repeated(each.cost.received, products), each.cost.workspace + factors + Slots(c_window)},
          products * static_cast<double>(factors) / 2};
}

}  // namespace

StreamedGemmStrategy ChooseStreamedGemm(const Distribution& a, const Distribution& b,
                                        const Distribution& c, bool gpu, Index room) {
  for (Index edge = LargestEdge(gpu);; edge = edge * 7 / 8) {
    const StreamedGemmStrategy strategy = WithEdge(a, b, c, gpu, edge);
    if (strategy.cost.workspace <= room || edge == 1) return strategy;
  }
}

std::optional<StreamedApplyQStrategy> ChooseStreamedApplyQ(const PoolShape& pool,
                                                           const Distribution& vectors, Side side,
                                                           const Distribution& c, Op stored,
                                                           Index room) {
  const Cut cut = side == Side::kLeft ? Cut::kCols : Cut::kRows;
  const Axis& free = cut == Cut::kCols ? c.cols : c.rows;
  const Index width = BlockFactorsShape(pool, vectors.cols.size).rows;
  if (width == 0 || c.shape().empty()) return std::nullopt;
  // The first and the last window overlap no arithmetic, so they are kept small.
  for (Index edge = LargestEdge(pool.gpu) / 4; edge >= pool.block / 4 && edge > 0;
       edge = edge * 7 / 8) {
    const Index count = Window(free.size, edge * free.parts(), Granule(free, free));
    const Distribution window = c.Sub(PanelRect(c.shape(), cut, 0, count));
    const Cost each = ApplyQCost(pool, vectors, side, window, stored);
    const Index workspace =
        each.workspace + Slots(window) + 2 * LargestPanel(vectors, Cut::kCols, width);
    if (workspace > room) continue;
    const auto windows = static_cast<double>(CeilDiv(free.size, count));
    return StreamedApplyQStrategy{window.shape(), {Repeated(each.received, windows), workspace}};
  }
  return std::nullopt;
}

}  // namespace tilewise
