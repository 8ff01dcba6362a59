// Reads and replaces picked elements. Collective. The indices have passed CheckIndices.
#pragma once

#include "worker/linalg/indexing/selector.h"

namespace tilewise::indexing {

// to = A[picks]
absl::Status Take(Context& ctx, const Operand& a, const Picks& picks, const Lists& lists,
                  const DistView& to);

// to = A, and then to[picks] = values, or += if `accumulate`.
absl::Status Put(Context& ctx, const Operand& a, const Picks& picks, const Lists& lists,
                 const Operand& values, bool accumulate, const DistView& to);

}  // namespace tilewise::indexing
