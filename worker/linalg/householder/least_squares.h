// Distributed linear least squares.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "worker/linalg/context.h"
#include "worker/linalg/factor/condition.h"
#include "worker/linalg/householder/apply_q.h"

namespace tilewise {

struct LeastSquaresReport {
  std::vector<double> residual_norms;
  double condition = 1;
  // Empty if nothing was factored.
  std::string_view method;
};

// Takes the place of the test that refuses a rank-deficient A.
struct AnyRank {
  // Gets the factorization of A, or of Aᴴ if A is wide. Solves the problem, or gives nothing if A
  // has full rank.
  std::function<absl::StatusOr<std::optional<LeastSquaresReport>>(const Reflectors&,
                                                                  const Conditioning&)>
      solve;
  // It must be called even if the seminormal equations could prove full rank.
  bool always = false;
};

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
  // Not with `damp`.
  std::optional<AnyRank> any_rank;
};

// Whether R's singular values are all well above rcond·σ₁, without the scaling of its columns.
bool ProvesFullRank(const Conditioning& found, double rcond);

// Collective, for any layouts. NaN or infinity in the input, a rank-deficient A and an x that
// overflows are agreed errors.
absl::StatusOr<LeastSquaresReport> SolveLeastSquares(Context& ctx,
                                                     const LeastSquaresProblem& problem,
                                                     const DistView& x);

}  // namespace tilewise
