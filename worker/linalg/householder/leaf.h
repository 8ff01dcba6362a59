// Householder QR of a few columns, in a few reductions.
#pragma once

#include "absl/status/statusor.h"
#include "worker/linalg/context.h"
#include "worker/linalg/householder/qr.h"

namespace tilewise {

// Collective. Factors a leaf of at most LeafWidth columns, with its rows dealt to all ranks, in
// place as geqrf does. Every rank gets T.
//
// Rounds of Cholesky QR make the columns orthonormal, and the last also recovers the reflectors
// (Ballard and others, "Reconstructing Householder vectors from tall-skinny QR"). A round that
// cannot be trusted is shifted (Fukaya and others, "Shifted Cholesky QR"), and TSQR is the last
// resort. Rank 0 decides, so that all ranks decide alike.
absl::StatusOr<QrMethod> FactorLeaf(Context& ctx, const DistView& leaf, View t);

}  // namespace tilewise
