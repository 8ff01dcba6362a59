// Linear least squares.
#pragma once

#include <optional>

#include "client/cpp/qr.h"

namespace tilewise {

struct LstsqOptions {
  double damp = 0;
  // The solve fails if a's scaled condition number is above 1/rcond, by default 1/(32·ε).
  std::optional<double> rcond;
  // Corrects x with residuals in twice the precision. It needs the matrix itself.
  bool refine = false;
  // Of `a`, to reuse.
  std::optional<ReflectorOperands> factorization;
  // Tests the result on the pool; see StepReport::residual.
  bool verify = false;
  // `a` may have any rank. Singular values up to rcond·σ₁ count as 0, with rcond ε·max(m, n) by
  // default. Not with `damp` or `refine`.
  bool minimum_norm = false;
  // Needs `minimum_norm`.
  bool singular_values = false;
};

// The step's outputs, in order.
struct LeastSquares {
  Matrix x;
  // ‖b − a·x‖ for each column of b. Real.
  Matrix residual_norms;
  // 1×1 and real: an estimate, with a's columns scaled to length 1.
  Matrix condition;
  // With `minimum_norm`: 1×1 and int64.
  std::optional<Matrix> rank;
  // With `singular_values`: a real vector that descends.
  std::optional<Matrix> singular_values;

  absl::StatusOr<StepReport> Wait() const { return x.Wait(); }
};

// The shortest x that minimizes ‖a·x − b‖² + damp²·‖x‖², for each column of b. The step may leave
// `a` out if the options have its factorization.
Step LstsqStep(const std::optional<Operand>& a, const Operand& b, const LstsqOptions& options = {});
absl::StatusOr<LeastSquares> Lstsq(Caller caller, const Operand& a, const Operand& b,
                                   const LstsqOptions& options = {});
absl::StatusOr<LeastSquares> Lstsq(Caller caller, const HouseholderQ& factorization,
                                   const Operand& b, LstsqOptions options = {});

}  // namespace tilewise
