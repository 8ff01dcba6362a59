// Reorders the rows of a distributed matrix.
#pragma once

#include <span>

#include "absl/status/status.h"
#include "worker/linalg/context.h"

namespace tilewise {

// Row from[i] becomes row to[i]. Both list the same rows, each once. One may be empty, and then
// stands for all rows in their order.
struct RowMoves {
  std::span<const Index> from;
  std::span<const Index> to;
};

// For any layout and window. Collective. It waits for the device, and costs MoveRowsCost.
absl::Status MoveRows(Context& ctx, RowMoves moves, const DistView& a);

}  // namespace tilewise
