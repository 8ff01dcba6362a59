// The panel widths and layouts that the square factorizations share with their plans. Pure.
#pragma once

#include "core/cost/panels.h"

namespace tilewise {

constexpr Index CholeskyPanelWidth(const DeviceProfile& device) { return device.panel_width(); }
// Emulated updates gain from depth. One rank's panels may be so wide while much is left.
constexpr Index DeepCholeskyPanelWidth(const DeviceProfile& device) {
  return 2 * CholeskyPanelWidth(device);
}
constexpr Index LuPanelWidth(const DeviceProfile& device) { return device.Tuned(256, 512); }
// The search for zeros beside the diagonal goes in panels of so many columns.
constexpr Index ZeroSearchWidth(const DeviceProfile& device) { return device.panel_width(); }

// Of finding out which triangle of `a` has only zeros, or whether `a` is Hermitian.
inline Cost StructureCost(const Distribution& a, const DeviceProfile& device) {
  const auto [rows, cols] = a.MaxLocalShape();
  const Index width = ZeroSearchWidth(device);
  return {0, std::min(width, rows) * std::min(width, cols) + 4 * a.rows.size + 2};
}

// Where a solve keeps the factors of `a`: in `layout`, unless every rank has all of `a`. Those of
// LU are wide, so that a panel has one owner and exchanges of rows never leave a rank.
inline Distribution FactorsOf(const PoolShape& pool, const Distribution& a, Layout layout) {
  return pool.Distribute(a.shape(), HeldWhole(a) ? Layout::kReplicated : layout);
}

// Where the solve by LU works on its right-hand sides: with whole columns, for the same reason.
inline Distribution RightSidesOf(const PoolShape& pool, const Distribution& factors,
                                 const Distribution& x) {
  const bool alone = HeldWhole(factors) && HeldWhole(x);
  return pool.Distribute(x.shape(), alone ? Layout::kReplicated : Layout::kWide);
}

}  // namespace tilewise
