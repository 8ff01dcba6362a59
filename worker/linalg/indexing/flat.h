// Work on a matrix's elements as one sequence, row after row. Collective.
#pragma once

#include "absl/status/status.h"
#include "worker/linalg/context.h"

namespace tilewise::indexing {

// `to` has as many elements as A.
absl::Status Reshape(Context& ctx, const Operand& a, const DistView& to);

// Sets the column `to` to the positions of the elements that are not 0. Another number of them is
// an agreed error.
absl::Status Nonzero(Context& ctx, const Operand& a, const DistView& to);

// Sets the int64 column `to` to 0, 1, 2 and so on.
absl::Status Range(Context& ctx, const DistView& to);

}  // namespace tilewise::indexing
