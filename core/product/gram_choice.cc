#include "core/product/gram_choice.h"

#include <algorithm>

namespace tilewise {
namespace {

// Every rank may hold a whole result of so many elements, however small X is.
constexpr Index kFreeSummand = Index{1} << 20;

constexpr GramMethod kMethods[] = {GramMethod::kPanels, GramMethod::kSum, GramMethod::kFull};

Cost MirrorCost(const Distribution& c, const DeviceProfile& device) {
  if (HeldWhole(c)) return {};
  const Index longest = std::max(c.rows.MaxLocalSize(), c.cols.MaxLocalSize());
  return {Held(c) / 2, 3 * longest * PanelWidthAt(c, 0, MirrorWidth(device))};
}

Cost SumCost(const Distribution& x, const Distribution& c, Index width) {
  const Distribution columns = ByWholeColumns(x);
  const Distribution summand{columns.rows, columns.rows};
  Cost panels;
  if (!Aligned(x, columns)) {
    panels = {Held(columns),
              3 * LargestPanel(columns, Cut::kCols, width) + LargestPanel(x, Cut::kCols, width)};
  }
  const Cost sum = HeldWhole(c) ? Cost{2 * Held(c), 0} : TransferCost(summand, c, c.grid().ranks());
  return Holding(Held(summand), {panels, sum});
}

}  // namespace

std::string_view Name(GramMethod method) {
  constexpr std::string_view kNames[] = {"gram-panels", "gram-sum", "gram-full"};
  return kNames[static_cast<int>(method)];
}

std::optional<GramMethod> GramMethodNamed(std::string_view name) {
  for (const GramMethod method : kMethods) {
    if (Name(method) == name) return method;
  }
  return std::nullopt;
}

Distribution ByWholeColumns(const Distribution& x) {
  if (x.cols.parts() == x.grid().ranks()) return {x.rows.Replicated(), x.cols};
  return {x.rows.Replicated(), {x.cols.size, x.cols.block, Spread::kWorld, x.grid()}};
}

Cost GramCost(const Distribution& x, const Distribution& c, GramMethod method, Index panel_width,
              const DeviceProfile& device) {
  const Cost mirror = MirrorCost(c, device);
  switch (method) {
    case GramMethod::kPanels:
      return InSequence({GemmCost(x, x.Transposed(), c, Stationary::kC, panel_width), mirror});
    case GramMethod::kSum:
      return InSequence({SumCost(x, c, panel_width), mirror});
    case GramMethod::kFull:
      return InSequence({GemmCost(x, x.Transposed(), c, device), mirror});
  }
  __builtin_unreachable();
}

GramStrategy ChooseGramStrategy(const Distribution& x, const Distribution& c,
                                const DeviceProfile& device) {
  const auto n = static_cast<double>(x.rows.size);
  const auto k = static_cast<double>(x.cols.size);
  const GemmStrategy plain = ChooseGemmStrategy(x, x.Transposed(), c, device);
  const bool c_rests = plain.stationary == Stationary::kC;

  GramStrategy best{GramMethod::kFull, plain.panel_width,
                    GramCost(x, c, GramMethod::kFull, plain.panel_width, device)};
  // Below this order, BLAS finds a triangle no faster than the square.
  if (x.rows.size < device.Tuned(32, 2048)) return best;
  const auto time = [&](double flops, Cost cost) {
    return flops + device.flops_per_element() * static_cast<double>(cost.received);
  };
  const double square = 2 * static_cast<double>(Held(c)) * k;
  double best_time = time(c_rests ? square : 2 * static_cast<double>(Held(x)) * n, best.cost);
  const auto consider = [&](GramMethod method, Index width, double flops) {
    const Cost cost = GramCost(x, c, method, width, device);
    if (time(flops, cost) >= best_time) return;
    best = {method, width, cost};
    best_time = time(flops, cost);
  };

  // With few blocks to a rank, the busiest has more than half of its part below the diagonal.
  const auto cycle = static_cast<double>(c.cols.block * std::max(c.rows.parts(), c.cols.parts()));
  const double share = HeldWhole(c) ? 0.5 : std::min(1.0, 0.5 + 0.5 * cycle / n);
  consider(GramMethod::kPanels, c_rests ? plain.panel_width : device.panel_width(), share * square);

  // A step whose matrices are all replicated has no other ranks to sum with.
  if (!HeldWhole(x) && c.shape().elements() <= std::max(kFreeSummand, Held(x) / 4)) {
    const Distribution columns = ByWholeColumns(x);
    const Index each = Aligned(x, columns) ? device.resting_panel_width() : device.panel_width();
    consider(GramMethod::kSum, std::max(each, x.cols.block) * x.grid().ranks(),
             static_cast<double>(Held(columns)) * n);
  }
  return best;
}

}  // namespace tilewise
