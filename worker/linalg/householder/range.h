// Keeps a factorization within the range of its type. Collective; the errors are agreed.
#pragma once

#include <span>

#include "absl/status/statusor.h"
#include "worker/linalg/context.h"

namespace tilewise {

// Multiplies A by a power of two if it is close to overflow or underflow, and returns that factor.
// NaN or infinity is an error that names an entry.
absl::StatusOr<double> ScaleIntoRange(Context& ctx, const DistView& a);

// Divides the R that is stored in `factored` by that factor. Overflow is an error.
absl::Status UnscaleR(Context& ctx, double factor, const DistView& factored);

// The power of two that takes A's largest entry closest to 1, within this share of the type's
// exponents. NaN or infinity is an error.
absl::StatusOr<double> ScaleTowardsOne(Context& ctx, const ConstDistView& a, double reach);

// Whether the products of two columns with such norms keep their digits. Not collective.
bool SquaresInRange(std::span<const double> norms, ScalarType type);

}  // namespace tilewise
