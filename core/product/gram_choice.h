// Chooses how a Gram product X·Xᴴ or X·Xᵀ runs, and bounds what it costs. Pure.
#pragma once

#include <optional>
#include <string_view>

#include "core/product/gemm_choice.h"

namespace tilewise {

// How the lower triangle is found. Each method then mirrors it.
enum class GramMethod {
  kPanels,  // panels of X travel to the result
  kSum,     // each rank multiplies its own columns of X, and the products are summed
  kFull,    // the plain product, where half of it would take longer
};

std::string_view Name(GramMethod method);  // "gram-panels"
std::optional<GramMethod> GramMethodNamed(std::string_view name);

struct GramStrategy {
  GramMethod method = GramMethod::kPanels;
  Index panel_width = 1;
  Cost cost;
};

// X is n×k and C is n×n.
GramStrategy ChooseGramStrategy(const Distribution& x, const Distribution& c,
                                const DeviceProfile& device);

// The cost of a strategy that the caller has chosen.
Cost GramCost(const Distribution& x, const Distribution& c, GramMethod method, Index panel_width,
              const DeviceProfile& device);

// Where GramMethod::kSum wants X: in whole columns, each on one rank.
Distribution ByWholeColumns(const Distribution& x);

// The widest panel that is mirrored at once.
constexpr Index MirrorWidth(const DeviceProfile& device) { return device.panel_width(); }

}  // namespace tilewise
