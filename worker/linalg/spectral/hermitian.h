// Work on a Hermitian matrix of which both triangles are stored. Its rows are dealt in blocks, and
// every rank has whole rows. Collective.
#pragma once

#include "absl/status/status.h"
#include "worker/linalg/context.h"

namespace tilewise {

// The upper triangle = the adjoint of the lower one, and the diagonal becomes real.
absl::Status MirrorLower(Context& ctx, const DistView& a);

// A −= left·rightᴴ, which is Hermitian. `left` is dealt as A's rows are, and every
// rank has all of `right`.
absl::Status SubtractHermitian(Context& ctx, const ConstDistView& left, ConstView right,
                               const DistView& a);

}  // namespace tilewise
