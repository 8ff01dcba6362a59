// Tests an SVD, by the rules of verify.h.
#pragma once

#include "absl/status/statusor.h"
#include "worker/linalg/context.h"

namespace tilewise::verify {

// A = U·diag(s)·Vᴴ, where U and V have orthonormal columns and s descends. If both are empty, s
// must have A's Frobenius norm.
absl::StatusOr<double> SingularTriplets(Context& ctx, double roundoff, const Operand& a,
                                        const Operand& s, const Operand& u, const Operand& vh);

}  // namespace tilewise::verify
