// The terms in which plans bound their workspace and estimate their traffic, and how matrices are
// cut into panels to travel. Pure.
#pragma once

#include <algorithm>
#include <initializer_list>

#include "core/distribution.h"

namespace tilewise {

// Element counts, so that they hold for any scalar type. A float64 counts as two elements.
struct Cost {
  Index received = 0;   // by the busiest rank, estimated
  Index workspace = 0;  // on any rank, at most
};

// Of two things at once.
constexpr Cost operator+(Cost a, Cost b) {
  return {a.received + b.received, a.workspace + b.workspace};
}

// Of phases that follow one another.
constexpr Cost InSequence(std::initializer_list<Cost> phases) {
  Cost cost;
  for (const Cost phase : phases) {
    cost = {cost.received + phase.received, std::max(cost.workspace, phase.workspace)};
  }
  return cost;
}

// Of such phases while so many more elements are held.
constexpr Cost Holding(Index elements, std::initializer_list<Cost> phases) {
  return Cost{0, elements} + InSequence(phases);
}

// The most elements that a rank holds.
inline Index Held(const Distribution& a) { return a.MaxLocalShape().elements(); }
// Whether a rank holds all of the matrix, and so needs no other.
inline bool HeldWhole(const Distribution& a) { return a.rows.parts() * a.cols.parts() == 1; }
// One column beside the rows of `a`, held by every rank that has those rows.
inline Distribution ColumnBeside(const Distribution& a) {
  return {a.rows, a.cols.Sub(0, 1).Replicated()};
}

enum class Cut { kRows, kCols };

// The panel of `count` rows or columns that starts at `first`.
constexpr Rect PanelRect(Shape shape, Cut cut, Index first, Index count) {
  return cut == Cut::kRows ? Rect{first, 0, count, shape.cols} : Rect{0, first, shape.rows, count};
}
constexpr Index Extent(Shape shape, Cut cut) { return cut == Cut::kRows ? shape.rows : shape.cols; }

// The width of the panel at `first` of a whole square matrix. Unless every rank holds all of the
// matrix, a panel ends with its block, so that one rank has its diagonal.
Index PanelWidthAt(const Distribution& a, Index first, Index widest);
// The most that a rank holds of any panel of `width`, wherever the panel starts.
Index LargestPanel(const Distribution& distribution, Cut cut, Index width);

// About how many elements a rank receives when a matrix changes its distribution.
Index Received(const Distribution& from, const Distribution& to);
// Of a PanelStream.
Cost StreamCost(const Distribution& from, const Distribution& to, Cut cut, Index width);
// Of moving a whole matrix at once, or of summing so many copies of it into `to`.
Cost TransferCost(const Distribution& from, const Distribution& to, int summands = 1);

// How one matrix goes from one distribution to another in panels of bounded size.
struct CopyStrategy {
  Cut cut = Cut::kCols;
  Index panel_width = 1;
  Cost cost;
};

CopyStrategy ChooseCopyStrategy(const Distribution& from, const Distribution& to);
inline Cost CopyCost(const Distribution& from, const Distribution& to) {
  return ChooseCopyStrategy(from, to).cost;
}

// Into how many slices the kernels cut a sum of `length` terms, if there are `sums` such sums.
Index SliceCount(Index length, Index sums);
// Of anything that takes a few numbers for each of a rank's columns: their norms, the diagonal, or
// a search for NaN.
Cost ColumnsCost(Shape local);

}  // namespace tilewise
