// Finds NaN and infinity in a distributed matrix.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "worker/linalg/context.h"

namespace tilewise {

// Collective. The largest magnitude of a real or imaginary part or, agreed, the error that
// `complain` gives for an entry that is not finite. Its workspace is one float64.
absl::StatusOr<double> LargestFinite(Context& ctx, const ConstDistView& a,
                                     absl::FunctionRef<absl::Status(Rect)> complain);

}  // namespace tilewise
