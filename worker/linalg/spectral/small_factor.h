// The SVD of the triangle that a QR factorization leaves. Collective.
#pragma once

#include "absl/status/status.h"
#include "worker/linalg/spectral/svd.h"

namespace tilewise {

// Decomposes op(R)/scale, where R is on top of `factored` and `op` is kNone or kAdjoint, and stores
// its leading triplets. The vectors fill the top left of their outputs, with zeros elsewhere.
// Rank 0 computes, so that all ranks get the same bits. The errors are agreed.
absl::Status DecomposeSmallFactor(Context& ctx, HostSvd host_svd, const ConstDistView& factored,
                                  Op op, double scale, const Triplets& triplets);

// The error for a matrix whose norm is out of its type's range.
absl::Status SingularValueOverflow(ScalarType type);

}  // namespace tilewise
