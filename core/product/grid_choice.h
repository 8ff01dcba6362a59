// Picks the grid, the variant and the panel width of a Multiply step by the cost model. Pure.
#pragma once

#include <optional>
#include <string_view>

#include "core/cost/cost_model.h"
#include "core/cost/traffic.h"
#include "core/product/layered_grid.h"

namespace tilewise {

inline constexpr std::string_view kLayeredName = "layered";

// C = A·B. `a` and `b` are the distributions after their ops.
struct ProductCase {
  ScalarType type;
  Distribution a;
  Distribution b;
  Distribution c;
};

struct ProductStrategy {
  Stationary stationary = Stationary::kC;
  // If present, the summands rest on this grid, and the panel width is that of one layer.
  std::optional<LayeredGrid> layered;
  Index panel_width = 1;
};

// Takes more than a quarter of the operands' memory only within `spare_bytes`. `wanted_depth` asks
// for sums at least so long in each local product.
ProductStrategy ChooseProductStrategy(const PoolShape& pool, const ProductCase& product,
                                      int64_t spare_bytes, Index wanted_depth = 0);

Cost ProductCost(const ProductCase& product, const ProductStrategy& strategy);
Traffic ProductTraffic(const ProductCase& product, const ProductStrategy& strategy);
Work ProductWork(const ProductCase& product, const ProductStrategy& strategy,
                 const DeviceProfile& device);
// The largest product that a rank makes in one call.
ProductSizes PanelSizes(const ProductCase& product, const ProductStrategy& strategy);

}  // namespace tilewise
