#include "core/gemm_strategy.h"

#include <algorithm>
#include <limits>

namespace tilewise {
namespace {

struct Tuning {
  // Narrower panels lose BLAS rate.
  Index min_panel;
  // Wider ones gain nothing, and the first panel's journey is never hidden.
  Index max_panel;
  // Bounds the time between two chances to cancel when nothing travels.
  Index max_resting_panel;
  // The flops that a rank could do in the time it takes to receive one element.
  double flops_per_element;
};
constexpr Tuning kCpu{256, 256, 4096, 100};
constexpr Tuning kGpu{1024, 2048, 65536, 4000};

// Panels may always take this many elements, however small the operands are.
constexpr Index kFreeWorkspace = Index{1} << 20;
constexpr Index kCopyPanelElements = Index{1} << 21;

Index Received(const Distribution& from, const Distribution& to) {
  const auto held = [](const Axis& source, const Axis& target) {
    return Aligned(source, target) ? 1.0 : 1.0 / source.parts();
  };
  return static_cast<Index>(static_cast<double>(to.MaxLocalShape().elements()) *
                            (1 - held(from.rows, to.rows) * held(from.cols, to.cols)));
}

// Whether each rank gets every panel in one piece, which then needs no unpacking.
bool ArrivesWhole(const Distribution& from, const Distribution& to, Cut cut, Index width) {
  if (cut == Cut::kRows) return ArrivesWhole(from.Transposed(), to.Transposed(), Cut::kCols, width);
  const bool one_row_owner =
      from.rows.parts() == 1 || (to.rows.parts() % from.rows.parts() == 0 &&
                                 (from.rows.offset - to.rows.offset) % from.rows.block == 0 &&
                                 from.rows.block == to.rows.block);
  const bool one_col_owner =
      from.cols.parts() == 1 || (from.cols.block % width == 0 && from.cols.offset % width == 0);
  return one_row_owner && one_col_owner;
}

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

// A PanelStream holds the panel in use and the next, with that one's packed and unpacked pieces.
Cost StreamCost(const Distribution& from, const Distribution& to, Cut cut, Index width) {
  if (Aligned(from, to)) return {};
  const Index panel = LargestPanel(to, cut, width);
  const Index panels = Extent(to.shape(), cut) > width ? 2 * panel : panel;
  if (from.copies() == from.grid().ranks()) return {0, panels};
  const Index unpacked = ArrivesWhole(from, to, cut, width) ? 0 : panel;
  return {Received(from, to), panels + LargestPanel(from, cut, width) + unpacked};
}

Index LargestPanel(const Distribution& distribution, Cut cut, Index width) {
  const Axis& along = cut == Cut::kRows ? distribution.rows : distribution.cols;
  const Axis& across = cut == Cut::kRows ? distribution.cols : distribution.rows;
  Axis panel = along.Sub(0, std::min(width, along.size));
  panel.offset = 0;
  return panel.LocalSize(0) * across.MaxLocalSize();
}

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
                                bool gpu, Stationary stationary) {
  const Tuning& tuning = gpu ? kGpu : kCpu;
  const auto local = [](const Distribution& each) { return each.MaxLocalShape().elements(); };
  const Index budget = std::max(kFreeWorkspace, (local(a) + local(b) + local(c)) / 4);
  const Index extents[] = {c.cols.size, c.rows.size, a.cols.size};
  const auto cost = [&](Index width) { return GemmCost(a, b, c, stationary, width); };
  Index width = cost(tuning.max_panel).workspace == 0 ? tuning.max_resting_panel : tuning.max_panel;
  // Thin operands get wide panels, or a long product would be all latency.
  while (width < extents[static_cast<int>(stationary)] && cost(2 * width).workspace > 0 &&
         cost(2 * width).workspace <= kFreeWorkspace) {
    width *= 2;
  }
  while (width > tuning.min_panel && cost(width).workspace > budget) width /= 2;
  return {stationary, width, cost(width)};
}

GemmStrategy ChooseGemmStrategy(const Distribution& a, const Distribution& b, const Distribution& c,
                                bool gpu) {
  GemmStrategy best;
  double best_time = std::numeric_limits<double>::infinity();
  for (const Stationary stationary : {Stationary::kC, Stationary::kA, Stationary::kB}) {
    const GemmStrategy strategy = ChooseGemmStrategy(a, b, c, gpu, stationary);
    const auto [m, n, k] = LocalSizes(a, b, c, stationary);
    // Sums that travel are also added up, which the other variants avoid.
    const double penalty = stationary == Stationary::kC ? 1 : 1.5;
    const double time =
        2 * static_cast<double>(m) * static_cast<double>(n) * static_cast<double>(k) +
        penalty * (gpu ? kGpu : kCpu).flops_per_element *
            static_cast<double>(strategy.cost.received);
    if (time < best_time) {
      best = strategy;
      best_time = time;
    }
  }
  return best;
}

CopyStrategy ChooseCopyStrategy(const Distribution& from, const Distribution& to) {
  const Cut cut = to.rows.size > to.cols.size ? Cut::kRows : Cut::kCols;
  const Index extent = std::max<Index>(1, Extent(to.shape(), cut));
  const auto panel = [&](Index width) {
    return std::max(LargestPanel(from, cut, width), LargestPanel(to, cut, width));
  };
  Index width = to.rows.block;
  while (width < extent && panel(2 * width) <= kCopyPanelElements) width *= 2;
  return {cut, width, StreamCost(from, to, cut, width)};
}

}  // namespace tilewise
