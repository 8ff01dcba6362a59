// Chooses how a distributed product runs, and bounds what it costs. Pure.
#pragma once

#include <string_view>

#include "core/cost/panels.h"

namespace tilewise {

// The operand that stays in place while panels of the other two travel.
enum class Stationary { kA, kB, kC };

std::string_view Name(Stationary stationary);  // "stationary-c"

// Of C = A·B with A m×k and B k×n.
struct ProductSizes {
  Index m = 0;
  Index n = 0;
  Index k = 0;
};

struct GemmStrategy {
  Stationary stationary = Stationary::kC;
  // Panels cut k when C stays, n when A stays and m when B stays.
  Index panel_width = 1;
  Cost cost;
};

// For C = A·B. `a` and `b` are the distributions after their ops: m×k and k×n.
GemmStrategy ChooseGemmStrategy(const Distribution& a, const Distribution& b, const Distribution& c,
                                const DeviceProfile& device);

// The same, with the operand that stays in place given.
GemmStrategy ChooseGemmStrategy(const Distribution& a, const Distribution& b, const Distribution& c,
                                const DeviceProfile& device, Stationary stationary);

// The busiest rank's share of the product.
ProductSizes LocalSizes(const Distribution& a, const Distribution& b, const Distribution& c,
                        Stationary stationary);

// The cost of a strategy that the caller has chosen.
Cost GemmCost(const Distribution& a, const Distribution& b, const Distribution& c,
              Stationary stationary, Index panel_width);

// The cost of the one that ChooseGemmStrategy picks.
inline Cost GemmCost(const Distribution& a, const Distribution& b, const Distribution& c,
                     const DeviceProfile& device) {
  return ChooseGemmStrategy(a, b, c, device).cost;
}

}  // namespace tilewise
