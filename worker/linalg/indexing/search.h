// Finds where values would go in a sorted vector. Collective.
#pragma once

#include "absl/status/status.h"
#include "worker/linalg/context.h"

namespace tilewise::indexing {

// `sorted` is one row or one column. With `right`, a value goes after those equal to it.
absl::Status SearchSorted(Context& ctx, const Operand& sorted, const Operand& values, bool right,
                          const DistView& to);

}  // namespace tilewise::indexing
