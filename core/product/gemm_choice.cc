#include "core/product/gemm_choice.h"

#include <algorithm>
#include <limits>

namespace tilewise {
namespace {

// Panels may always take this many elements, however small the operands are.
constexpr Index kFreeWorkspace = Index{1} << 20;

Cost StationaryACost(const Distribution& a, const Distribution& b, const Distribution& c,
                     Index width) {
  const Cost operand = StreamCost(b, {a.cols, b.cols.Replicated()}, Cut::kCols, width);
  const Distribution partial{a.rows, c.cols.Replicated()};
  const Index summands = a.cols.parts() > 1 ? partial.copies() : 1;
  const Index panel = LargestPanel(partial, Cut::kCols, width);
  const Index whole = c.MaxLocalShape().elements();
  if (summands == c.grid().ranks() && c.copies() == summands) {  // an all-reduce in place
    return operand + Cost{summands > 1 ? 2 * whole : 0, 2 * panel};
  }
  // Two partial products, one of them packed, and a piece from each summand.
  return operand + Cost{(summands - 1) * whole + Received(partial, c),
                        3 * panel + summands * LargestPanel(c, Cut::kCols, width)};
}

}  // namespace

std::string_view Name(Stationary stationary) {
  constexpr std::string_view kNames[] = {"stationary-a", "stationary-b", "stationary-c"};
  return kNames[static_cast<int>(stationary)];
}

Cost GemmCost(const Distribution& a, const Distribution& b, const Distribution& c,
              Stationary stationary, Index panel_width) {
  switch (stationary) {
    case Stationary::kA:
      return StationaryACost(a, b, c, panel_width);
    case Stationary::kB:
      return StationaryACost(b.Transposed(), a.Transposed(), c.Transposed(), panel_width);
    case Stationary::kC:
      return StreamCost(a, {c.rows, a.cols.Replicated()}, Cut::kCols, panel_width) +
             StreamCost(b, {b.rows.Replicated(), c.cols}, Cut::kRows, panel_width);
  }
  __builtin_unreachable();
}

ProductSizes LocalSizes(const Distribution& a, const Distribution& b, const Distribution& c,
                        Stationary stationary) {
  switch (stationary) {
    case Stationary::kA:
      return {a.rows.MaxLocalSize(), c.cols.size, a.cols.MaxLocalSize()};
    case Stationary::kB:
      return {c.rows.size, b.cols.MaxLocalSize(), b.rows.MaxLocalSize()};
    case Stationary::kC:
      return {c.rows.MaxLocalSize(), c.cols.MaxLocalSize(), a.cols.size};
  }
  __builtin_unreachable();
}

GemmStrategy ChooseGemmStrategy(const Distribution& a, const Distribution& b, const Distribution& c,
                                const DeviceProfile& device, Stationary stationary) {
  // Wider panels gain nothing, and the first panel's transfer is never hidden.
  const Index widest = device.Tuned(256, 2048);
  const Index budget = std::max(kFreeWorkspace, (Held(a) + Held(b) + Held(c)) / 4);
  const Index extents[] = {c.cols.size, c.rows.size, a.cols.size};
  const auto cost = [&](Index width) { return GemmCost(a, b, c, stationary, width); };
  Index width = cost(widest).workspace == 0 ? device.resting_panel_width() : widest;
  // Thin operands get wide panels, or a long product would be all latency.
  while (width < extents[static_cast<int>(stationary)] && cost(2 * width).workspace > 0 &&
         cost(2 * width).workspace <= kFreeWorkspace) {
    width *= 2;
  }
  // BLAS packs a resting factor again for each panel, so where little travels, wider ones do gain.
  const auto [m, n, k] = LocalSizes(a, b, c, stationary);
  const double flops = 2 * static_cast<double>(m) * static_cast<double>(n) * static_cast<double>(k);
  if (stationary != Stationary::kC &&
      device.flops_per_element() * static_cast<double>(cost(width).received) < flops / 20) {
    width = std::max(width, 4 * widest);
  }
  // A panel of a long product with a vector is too short to fill a large device.
  if (stationary == Stationary::kC && std::min(m, n) == 1 && cost(width).workspace == 0) {
    while (width < k && std::max(m, n) <= device.Tuned(1, Index{1} << 31) / width) width *= 2;
  }
  while (width > device.panel_width() && cost(width).workspace > budget) width /= 2;
  return {stationary, width, cost(width)};
}

GemmStrategy ChooseGemmStrategy(const Distribution& a, const Distribution& b, const Distribution& c,
                                const DeviceProfile& device) {
  GemmStrategy best;
  double best_time = std::numeric_limits<double>::infinity();
  for (const Stationary stationary : {Stationary::kC, Stationary::kA, Stationary::kB}) {
    const GemmStrategy strategy = ChooseGemmStrategy(a, b, c, device, stationary);
    const auto [m, n, k] = LocalSizes(a, b, c, stationary);
    // Sums that travel are also added up, which the other variants avoid.
    const double penalty = stationary == Stationary::kC ? 1 : 1.5;
    const double time =
        2 * static_cast<double>(m) * static_cast<double>(n) * static_cast<double>(k) +
        penalty * device.flops_per_element() * static_cast<double>(strategy.cost.received);
    if (time < best_time) {
      best = strategy;
      best_time = time;
    }
  }
  return best;
}

}  // namespace tilewise
