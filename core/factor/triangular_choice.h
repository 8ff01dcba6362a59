// Chooses how a distributed triangular product or solve runs, and bounds what it costs. Pure.
#pragma once

#include "core/product/gemm_choice.h"

namespace tilewise {

struct TriangularStrategy {
  // kB: panels of the triangle travel to B. kA: the triangle stays and sums travel, as suits few
  // right-hand sides.
  Stationary stationary = Stationary::kB;
  Index panel_width = 1;
  Cost cost;
};

// `a` is the distribution of the triangle after its op.
TriangularStrategy ChooseTriangularStrategy(Side side, const Distribution& a, const Distribution& b,
                                            const DeviceProfile& device);

// The cost of a strategy that the caller has chosen.
Cost TriangularCost(Side side, const Distribution& a, const Distribution& b, Stationary stationary,
                    Index panel_width);

// Of a solve or a product from the left, by the strategy that is picked.
inline Cost TrsmCost(const Distribution& a, const Distribution& b, const DeviceProfile& device) {
  return ChooseTriangularStrategy(Side::kLeft, a, b, device).cost;
}

// The condition estimate iterates on kProbes vectors at once, for so many steps with the triangle
// and with its inverse.
inline constexpr Index kProbes = 4;
inline constexpr Index kProductSteps = 3;
inline constexpr Index kInverseSteps = 4;

// Of estimating the condition of a triangle, of which it makes a copy.
Cost ConditionCost(const Distribution& a, const DeviceProfile& device);

}  // namespace tilewise
