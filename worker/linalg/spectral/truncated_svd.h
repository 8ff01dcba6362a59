// The leading singular triplets of a matrix that is only multiplied, for any layouts and windows.
#pragma once

#include "core/spectral/sketch.h"
#include "worker/linalg/spectral/svd.h"

namespace tilewise {

// Collective. With a number of power iterations this is randomized subspace iteration (Halko,
// Martinsson and Tropp, "Finding structure with randomness"). Otherwise it is block Lanczos
// bidiagonalization with thick restarts, and a failure to converge is an agreed error, as are those
// of Svd.
absl::Status TruncatedSvd(Context& ctx, const SvdSolver& solver, const Operand& a,
                          const Sketch& sketch, const Triplets& triplets);

}  // namespace tilewise
