// Distributed singular value decompositions, for any layouts and windows. Collective. NaN or
// infinity in A, and a singular value that overflows, are agreed errors.
#pragma once

#include "absl/status/status.h"
#include "worker/linalg/spectral/triangle_svd.h"

namespace tilewise {

// Where the first k singular triplets go. It owns nothing.
struct Triplets {
  DistView s;   // k×1, real
  DistView u;   // m×k or m×m, or empty if only `s` is wanted
  DistView vh;  // k×n or n×n, likewise
};

// A = U·diag(s)·Vᴴ, or its leading part.
absl::Status Svd(Context& ctx, const SvdSolver& solver, const Operand& a, const Triplets& triplets);

// Says in the SVD's terms why A, or a matrix made from it, was refused.
absl::Status ExplainForSvd(Context& ctx, const Operand& a, const absl::Status& status);

}  // namespace tilewise
