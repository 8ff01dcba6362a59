// Least squares for a tall, well-conditioned A that is only read, and whose Q is never formed.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "worker/linalg/householder/least_squares.h"

namespace tilewise {

// Collective, for a problem that SuitsSeminormal accepts and whose A has no op. Gives nothing, on
// all ranks, if A's condition number is above `max_condition` or the numbers come near overflow or
// underflow. Costs SeminormalCost.
absl::StatusOr<std::optional<LeastSquaresReport>> TrySeminormal(Context& ctx,
                                                                const LeastSquaresProblem& problem,
                                                                double max_condition,
                                                                const DistView& x);

}  // namespace tilewise
