// Running sums and products. Collective.
#pragma once

#include "absl/status/status.h"
#include "worker/linalg/context.h"

namespace tilewise::indexing {

// Along NumPy's `axis`. `to` has the ScanType of A's.
absl::Status Scan(Context& ctx, int axis, bool product, const Operand& a, const DistView& to);

}  // namespace tilewise::indexing
