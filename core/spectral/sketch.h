// The settings of a truncated SVD, and the sizes that follow from them. Pure.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "core/shape.h"

namespace tilewise {

inline constexpr double kUsualSketchTolerance = 1e-4;

struct Sketch {
  // Of `width` columns each, in a basis.
  Index blocks() const { return power_iterations ? 1 : 6; }
  // The blocks of singular vectors that are taken from a full basis.
  Index kept_blocks() const { return power_iterations ? 1 : 2; }
  // Whether the whole SVD costs about as much as two such bases, and so takes their place.
  bool Covers(Shape a) const {
    return !power_iterations && std::min(a.rows, a.cols) / (2 * blocks()) <= width;
  }

  Index width = 0;  // from k to min(m, n)
  // Without them, it iterates until it meets the tolerance.
  std::optional<int> power_iterations;
  double tolerance = kUsualSketchTolerance;
  uint64_t seed = 0;
};

}  // namespace tilewise
