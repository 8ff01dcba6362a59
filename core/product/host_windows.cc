#include "core/product/host_windows.h"

#include <algorithm>
#include <numeric>

namespace tilewise {
namespace {

// Windows that start at multiples of this are all dealt alike. Alone, it keeps columns aligned.
Index Granule(const Axis& a, const Axis& b) {
  const int parts = std::lcm(a.parts(), b.parts());
  return parts == 1 ? std::min<Index>(a.block, 128) : a.block * parts;
}

StreamedGemmStrategy WithEdge(const Distribution& a, const Distribution& b, const Distribution& c,
                              const DeviceProfile& device, Index edge) {
  const Index m = EvenWindow(c.rows, a.rows, edge * c.rows.parts());
  const Index n = EvenWindow(c.cols, b.cols, edge * c.cols.parts());
  const Distribution c_window = c.Sub({0, 0, m, n});
  const Index longer = std::max(c_window.rows.MaxLocalSize(), c_window.cols.MaxLocalSize());
  const Index depth = edge * edge / 8 / longer * std::min(a.cols.parts(), b.rows.parts());
  const Index k = EvenWindow(a.cols, b.rows, depth);
  const Distribution a_window = a.Sub({0, 0, m, k});
  const Distribution b_window = b.Sub({0, 0, k, n});
  const GemmStrategy each = ChooseGemmStrategy(a_window, b_window, c_window, device);
  const double products = static_cast<double>(CeilDiv(c.rows.size, m)) *
                          static_cast<double>(CeilDiv(c.cols.size, n)) *
                          static_cast<double>(CeilDiv(a.cols.size, k));
  // One window is in use while the next travels.
  const Index factors = 2 * Held(a_window) + 2 * Held(b_window);
  return {
      {m, n, k},
      each,
      {Repeated(each.cost.received, products), each.cost.workspace + factors + 2 * Held(c_window)},
      products * static_cast<double>(factors) / 2};
}

}  // namespace

Index EvenWindow(const Axis& a, const Axis& b, Index wanted) {
  const Index granule = Granule(a, b);
  const Index count = CeilDiv(a.size, std::max(granule, wanted / granule * granule));
  return std::min(a.size, CeilDiv(a.size, count * granule) * granule);
}

Index Repeated(Index received, double times) {
  return static_cast<Index>(std::min(static_cast<double>(received) * times, 0x1p56));
}

StreamedGemmStrategy ChooseStreamedGemm(const Distribution& a, const Distribution& b,
                                        const Distribution& c, const DeviceProfile& device,
                                        Index room) {
  for (Index edge = LargestWindowEdge(device);; edge = edge * 7 / 8) {
    const StreamedGemmStrategy strategy = WithEdge(a, b, c, device, edge);
    if (strategy.cost.workspace <= room || edge == 1) return strategy;
  }
}

}  // namespace tilewise
