// The eigensolver's first stage, A = Q·B·Qᴴ with B a band, and the way back through it. Collective.
#pragma once

#include "absl/status/status.h"
#include "worker/linalg/context.h"

namespace tilewise {

// `a` has both triangles and the layout EighLayout, and keeps Q's reflectors below the band. Every
// rank gets all of `band`, as SpectralKernels stores it, and of `tau` (n×1).
absl::Status ReduceToBand(Context& ctx, const DistView& a, View tau, View band);

// y = y·Qᴴ, from what ReduceToBand left.
absl::Status UndoBandReduction(Context& ctx, const ConstDistView& a, ConstView tau,
                               const DistView& y);

}  // namespace tilewise
