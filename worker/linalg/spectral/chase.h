// The eigensolver's second stage, B = Q·T·Qᴴ with T tridiagonal and real, and the way back through
// it. Collective.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "core/spectral/chase_layout.h"
#include "worker/linalg/context.h"

namespace tilewise {

// On the host, and equal on all ranks.
struct Tridiagonal {
  std::vector<double> diagonal;
  std::vector<double> beside;  // as long as the diagonal, and ending in 0
};

ChaseLayout ChaseLayoutOf(const Context& ctx, ScalarType type, Index order);

// Every rank has the band, which is overwritten. `kept` gets this rank's part of Q, unless it is
// empty.
absl::StatusOr<Tridiagonal> Chase(Context& ctx, View band, View kept);

// y = y·Qᴴ, on some whole rows for each rank.
absl::Status UndoChase(Context& ctx, View kept, View y);

}  // namespace tilewise
