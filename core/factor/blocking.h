// The panel widths and layouts that the square factorizations share with their plans. Pure.
#pragma once

#include "core/cost/panels.h"

namespace tilewise {

constexpr Index CholeskyPanelWidth(const DeviceProfile& device) { return device.panel_width(); }
// Emulated updates gain from depth. One rank's panels may be so wide while much is left.
constexpr Index DeepCholeskyPanelWidth(const DeviceProfile& device) {
  return 2 * CholeskyPanelWidth(device);
}
// What is left of one rank's matrix goes to the device's own routine once its order is at most
// this.
constexpr Index CholeskyTailOrder(const DeviceProfile& device) { return device.Tuned(256, 8192); }
constexpr Index LuPanelWidth(const DeviceProfile& device) { return device.Tuned(256, 512); }
// The search for zeros beside the diagonal goes in panels of so many columns.
constexpr Index ZeroSearchWidth(const DeviceProfile& device) { return device.panel_width(); }

// Of finding out which triangle of `a` has only zeros, or whether `a` is Hermitian.
inline Cost StructureCost(const Distribution& a, const DeviceProfile& device) {
  const auto [rows, cols] = a.MaxLocalShape();
  const Index width = ZeroSearchWidth(device);
  return {0, std::min(width, rows) * std::min(width, cols) + 4 * a.rows.size + 2};
}

// Rows are moved in as many columns at a time as have so many elements in them.
constexpr Index MovedElements(const DeviceProfile& device) {
  return device.Tuned(1 << 18, 1 << 23);
}

// Of moving `count` rows of `a`: their numbers, what is sent, and what is received.
inline Cost MoveRowsCost(const Distribution& a, Index count, const DeviceProfile& device) {
  const auto [held, cols] = a.MaxLocalShape();
  const Index rows = std::min(count, held);
  const Index piece = std::min(rows * cols, std::max(rows, MovedElements(device)));
  return a.rows.parts() > 1 ? Cost{rows * cols, 4 * rows + 2 * piece} : Cost{0, 4 * rows + piece};
}

// Where a solve keeps the factors of `a`: on the grid, unless every rank has all of `a`.
inline Distribution FactorsOf(const PoolShape& pool, const Distribution& a) {
  return pool.Distribute(a.shape(), HeldWhole(a) ? Layout::kReplicated : Layout::kGrid);
}

// So many columns, dealt as those of the solution `x` are.
inline Distribution SidesLike(const Distribution& x, Index cols) {
  return {x.rows, x.cols.Sub(0, cols)};
}

}  // namespace tilewise
