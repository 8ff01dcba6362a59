// Chooses how a distributed product runs, and bounds what it costs. Pure.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/distribution.h"

namespace tilewise {

// The operand that stays in place while panels of the other two travel.
enum class Stationary { kA, kB, kC };

std::string_view Name(Stationary stationary);  // "stationary-c"

// Element counts, so that they hold for any scalar type.
struct Cost {
  Index received = 0;   // by the busiest rank, estimated
  Index workspace = 0;  // on any rank, at most
};

// Of C = A·B with A m×k and B k×n.
struct ProductSizes {
  Index m = 0;
  Index n = 0;
  Index k = 0;
};

inline Cost operator+(Cost a, Cost b) {
  return {a.received + b.received, a.workspace + b.workspace};
}

struct GemmStrategy {
  Stationary stationary = Stationary::kC;
  // Panels cut k when C stays, n when A stays and m when B stays.
  Index panel_width = 1;
  Cost cost;
};

// For C = A·B. `a` and `b` are the distributions after their ops: m×k and k×n.
GemmStrategy ChooseGemmStrategy(const Distribution& a, const Distribution& b, const Distribution& c,
                                bool gpu);

// The same, with the operand that stays in place given.
GemmStrategy ChooseGemmStrategy(const Distribution& a, const Distribution& b, const Distribution& c,
                                bool gpu, Stationary stationary);

// The busiest rank's share of the product.
ProductSizes LocalSizes(const Distribution& a, const Distribution& b, const Distribution& c,
                        Stationary stationary);

// The cost of a strategy that the caller has chosen.
Cost GemmCost(const Distribution& a, const Distribution& b, const Distribution& c,
              Stationary stationary, Index panel_width);

enum class Cut { kRows, kCols };

// The panel of `count` rows or columns that starts at `first`.
constexpr Rect PanelRect(Shape shape, Cut cut, Index first, Index count) {
  return cut == Cut::kRows ? Rect{first, 0, count, shape.cols} : Rect{0, first, shape.rows, count};
}

constexpr Index Extent(Shape shape, Cut cut) { return cut == Cut::kRows ? shape.rows : shape.cols; }

// The most that a rank holds of any panel of `width`, wherever the panel starts.
Index LargestPanel(const Distribution& distribution, Cut cut, Index width);

// The cost of a PanelStream.
Cost StreamCost(const Distribution& from, const Distribution& to, Cut cut, Index width);

// How one matrix goes from one distribution to another in panels of bounded size.
struct CopyStrategy {
  Cut cut = Cut::kCols;
  Index panel_width = 1;
  Cost cost;
};

CopyStrategy ChooseCopyStrategy(const Distribution& from, const Distribution& to);

}  // namespace tilewise
