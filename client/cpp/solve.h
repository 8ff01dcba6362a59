// Cholesky factors and square linear systems.
#pragma once

#include <optional>

#include "client/cpp/session.h"

namespace tilewise {

struct CholeskyOptions {
  // Tests the result on the pool; see StepReport::residual.
  bool verify = false;
  // The triangle of `a` to read. If unset, `a` must be Hermitian to rounding or a bare triangle.
  std::optional<Uplo> triangle;
};

// The lower triangular L with a = L·Lᴴ. It fails, naming the pivot, if `a` is not positive
// definite.
Step CholeskyStep(const Operand& a, const CholeskyOptions& options = {});
absl::StatusOr<Matrix> Cholesky(Caller caller, const Operand& a,
                                const CholeskyOptions& options = {});

struct SolveOptions {
  // Uses Cholesky. Otherwise LU with partial pivoting.
  bool positive_definite = false;
  // The solve fails if a's scaled condition number is above 1/rcond, by default 1/(8·ε).
  std::optional<double> rcond;
  // Tests the result on the pool; see StepReport::residual.
  bool verify = false;
  // With `positive_definite`: as in CholeskyOptions.
  std::optional<Uplo> triangle;
};

// The x with a·x = b.
Step SolveStep(const Operand& a, const Operand& b, const SolveOptions& options = {});
absl::StatusOr<Matrix> Solve(Caller caller, const Operand& a, const Operand& b,
                             const SolveOptions& options = {});

}  // namespace tilewise
