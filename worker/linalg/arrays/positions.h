// Tells a kernel where a rank's elements lie.
#pragma once

#include "core/distribution.h"
#include "worker/device/array_kernels.h"

namespace tilewise {

// Of `rank`'s part of `rect`, in the indices of the whole distribution.
inline Positions PositionsOf(const Distribution& distribution, Rect rect, int rank) {
  const auto along = [rank](const Axis& axis, Index start) {
    const int part = axis.PartOf(rank);
    const Index first = axis.GlobalIndex(axis.LocalBefore(start, part), part);
    return GlobalIndices{first, (axis.offset + first) % axis.block, axis.block,
                         (axis.parts() - 1) * axis.block};
  };
  return {along(distribution.rows, rect.row), along(distribution.cols, rect.col)};
}

}  // namespace tilewise
