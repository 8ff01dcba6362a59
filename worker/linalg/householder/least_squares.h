// Distributed linear least squares.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "worker/linalg/context.h"
#include "worker/linalg/householder/apply_q.h"

namespace tilewise {

// Minimize ‖A·x − b‖² + damp²·‖x‖² for each column b of B, and then ‖x‖. It owns nothing.
struct LeastSquaresProblem {
  // May be absent if there is a factorization and no refinement.
  std::optional<Operand> a;
  // Of an A that is not wide, with R on top of the vectors.
  std::optional<Reflectors> factorization;
  Operand b;
  double damp = 0;
  double rcond = 0;
  bool refine = false;
};

struct LeastSquaresReport {
  std::vector<double> residual_norms;
  double condition = 1;
  // Empty if nothing was factored.
  std::string_view method;
};

// Collective, for any layouts. NaN or infinity in the input, a rank-deficient A and an x that
// overflows are agreed errors.
absl::StatusOr<LeastSquaresReport> SolveLeastSquares(Context& ctx,
                                                     const LeastSquaresProblem& problem,
                                                     const DistView& x);

}  // namespace tilewise
