// Least squares for a matrix of any rank, through the SVD of its R.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "worker/linalg/householder/least_squares.h"
#include "worker/linalg/spectral/triangle_svd.h"

namespace tilewise {

// Makes a least-squares problem take any rank, and keeps what it finds. Singular values up to
// rcond·σ₁ count as 0. It must outlive the solve, and `x` is the solve's.
class MinimumNorm {
 public:
  MinimumNorm(Context& ctx, const SvdSolver& solver, LeastSquaresProblem& problem,
              bool wants_values, const DistView& x);
  MinimumNorm(const MinimumNorm&) = delete;
  MinimumNorm& operator=(const MinimumNorm&) = delete;

  // After the solve, and equal on all ranks. The values may be missing unless they are wanted.
  Index rank() const { return rank_; }
  const std::vector<double>& singular_values() const { return values_; }

 private:
  absl::StatusOr<std::optional<LeastSquaresReport>> Inspect(const Reflectors& q,
                                                            const Conditioning& found);
  absl::StatusOr<LeastSquaresReport> Solve(const Reflectors& q, const TriangleSvd& svd) const;

  Context& ctx_;
  const SvdSolver solver_;
  const LeastSquaresProblem& problem_;
  const DistView x_;
  Index rank_;
  std::vector<double> values_;
};

}  // namespace tilewise
