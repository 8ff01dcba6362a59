#include "core/product/layered_grid.h"

#include <algorithm>

namespace tilewise {
namespace {

// The summands travel in so many pieces, which bounds the memory that they pass through.
constexpr Index kSumPieces = 16;

// The pool's block makes the fewest messages, but only where it deals evenly.
Axis Dealt(const Axis& home, Digit digit) {
  Axis axis{home.size, home.block, Spread::kDigit, home.grid, 0, digit};
  const Index share = CeilDiv(home.size, digit.count);
  if (axis.MaxLocalSize() > share + share / 64) axis.block = CeilDiv(share, kSumPieces);
  return axis;
}

// The last panel is as evenly shared as the others, unless there are too many for it to matter.
Index LayerWidth(Index k, int layers, Index most) {
  const Index panels = CeilDiv(k, layers * most);
  return panels >= 64 || k == 0 ? most : CeilDiv(k, panels * layers);
}

}  // namespace

LayeredAxes::LayeredAxes(const Distribution& c, Index k, LayeredGrid grid, Index width)
    : m(Dealt(c.rows, {grid.cols * grid.layers, grid.rows})),
      n(Dealt(c.cols, {grid.layers, grid.cols})),
      k{k, LayerWidth(k, grid.layers, width), Spread::kDigit, c.grid(), 0, {1, grid.layers}} {}

Index LayeredAxes::sum_width() const {
  const Index cycle = n.block * n.parts();
  return CeilDiv(n.size, kSumPieces * cycle) * cycle;
}

Cost LayeredCost(const Distribution& a, const Distribution& b, const Distribution& c,
                 const LayeredAxes& axes) {
  const Distribution summand{axes.m, axes.n};
  const Cost panels = StreamCost(a, {axes.m, axes.k}, Cut::kCols, axes.panel_width()) +
                      StreamCost(b, {axes.k, axes.n}, Cut::kRows, axes.panel_width());
  // Far more than any memory, and safe to multiply by the layers.
  constexpr Index kHuge = Index{1} << 44;
  const Index layers = axes.k.parts();
  const Index pieces = LargestPanel(summand, Cut::kCols, axes.sum_width()) +
                       layers * std::min(kHuge, LargestPanel(c, Cut::kCols, axes.sum_width()));
  return {panels.received + layers * std::min(kHuge, c.MaxLocalShape().elements()),
          summand.MaxLocalShape().elements() + std::max(panels.workspace, pieces)};
}

}  // namespace tilewise
