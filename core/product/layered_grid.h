// A product on a grid of its own, whose layers share the inner dimension (2.5-D). Pure.
#pragma once

#include "core/product/gemm_choice.h"

namespace tilewise {

// rows × cols × layers is the number of ranks.
struct LayeredGrid {
  int rows = 1;
  int cols = 1;
  int layers = 1;
};

// Where the work is done. Each layer holds a summand of all of C.
struct LayeredAxes {
  // A layer takes at most `width` of k at a time.
  LayeredAxes(const Distribution& c, Index k, LayeredGrid grid, Index width);

  // The panels of k that the layers take together.
  Index panel_width() const { return k.block * k.parts(); }
  // The columns of C that are summed at a time.
  Index sum_width() const;

  Axis m;
  Axis n;
  Axis k;
};

Cost LayeredCost(const Distribution& a, const Distribution& b, const Distribution& c,
                 const LayeredAxes& axes);

}  // namespace tilewise
