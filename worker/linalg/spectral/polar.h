// The polar decomposition of a triangular matrix, by a weighted Halley iteration (QDWH).
#pragma once

#include "absl/status/statusor.h"
#include "worker/linalg/context.h"

namespace tilewise {

// scale·R = X·H, where H is Hermitian and, to rounding, positive semidefinite.
struct PolarFactors {
  Scratch x;
  Scratch h;
  double scale = 1;  // a power of two
  // Otherwise R is singular to rounding, and X is too short on its null space.
  bool unitary = true;
};

// Collective. `r` is finite, not empty and in the grid layout, has zeros below its diagonal, and is
// multiplied by the scale. The result is tested, and the error is agreed.
absl::StatusOr<PolarFactors> Polar(Context& ctx, const DistView& r);

}  // namespace tilewise
