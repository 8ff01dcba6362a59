// QR of a leaf by a tree of local Householder factorizations. It works on any finite matrix.
#pragma once

#include "absl/status/status.h"
#include "worker/linalg/context.h"

namespace tilewise {

// Collective. leaf = Q·R, with the rows dealt to all ranks, is replaced by Q. On rank 0 alone,
// `factors` is replaced by R·factors.
absl::Status Tsqr(Context& ctx, const DistView& leaf, View factors);

}  // namespace tilewise
