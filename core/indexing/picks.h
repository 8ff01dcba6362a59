// Where the elements that Take and Put name are worked on, and what that costs. Pure.
#pragma once

#include <optional>

#include "core/indexing/tiling.h"

namespace tilewise::indexing {

// Positions along one axis: start, start + step and so on, or those of a list.
struct Pick {
  static Pick All(Index size) { return {.count = size}; }

  bool contiguous() const { return !list && step == 1; }

  Index start = 0;
  Index step = 1;
  Index count = 0;
  std::optional<Distribution> list = {};  // as a column
};

struct Picks {
  Shape shape() const { return {rows.count, pointwise ? 1 : cols.count}; }
  // The rectangle that they are, if they are one.
  std::optional<Rect> window() const;

  Pick rows;
  Pick cols;
  bool pointwise = false;
};

// Whether the picked lines stay on the ranks that share the axis.
inline bool Rests(const Pick& pick, const Axis& axis) {
  return pick.contiguous() && axis.parts() > 1;
}

// Lines can travel along one axis at a time. Two passes do the rest, with a matrix between them.
struct TwoPasses {
  Picks outer;  // from the indexed matrix
  Distribution middle;
  Picks inner;  // from `middle`
};
std::optional<TwoPasses> SplitPicks(const Distribution& a, const Picks& picks);

// One pass over the picked elements.
struct Schedule {
  Distribution where;
  Shape tile;
  // The lines that travel to or from their owners, if any do. Single elements count as rows.
  std::optional<Cut> routed;
};
Schedule ScheduleTake(const Distribution& a, const Picks& picks, const Distribution& to,
                      const PoolShape& pool);
Schedule SchedulePut(const Distribution& a, const Picks& picks, const PoolShape& pool);

// In bytes. That of Put is of changing `a` in place.
Cost TakeCost(ScalarType type, const Distribution& a, const Picks& picks, const Distribution& to,
              const PoolShape& pool);
Cost PutCost(ScalarType type, const Distribution& a, const Picks& picks, const Distribution& values,
             const PoolShape& pool);

}  // namespace tilewise::indexing
