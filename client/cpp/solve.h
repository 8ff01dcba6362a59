// Cholesky and LU factors, square linear systems, inverses and determinants.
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
  // Uses Cholesky. Otherwise LU with partial pivoting, or QR if that loses the answer.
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

struct LuOptions {
  // Tests the factorization on the pool; see StepReport::residual.
  bool verify = false;
};

// The parts of an LuFactors as a step's input.
struct LuOperands {
  Operand factors;
  Operand permutation;
  Operand a;
};

// a[permutation, :] = L·U. Cheap to copy.
struct LuFactors {
  // U on and above the diagonal, and L below it. L's diagonal is ones.
  Matrix factors;
  // An int64 vector.
  Matrix permutation;
  // A solve checks its residual against it.
  Matrix a;

  operator LuOperands() const { return {factors, permutation, a}; }
};

// Of any finite matrix, by partial pivoting. The step's outputs are the factors and the
// permutation.
Step LuStep(const Operand& a, const LuOptions& options = {});
absl::StatusOr<LuFactors> Lu(Caller caller, const Matrix& a, const LuOptions& options = {});

// As in SolveOptions.
struct InverseOptions {
  std::optional<double> rcond;
  bool verify = false;
};

// The x with a·x = b, from a's factors.
Step LuSolveStep(const LuOperands& lu, const Operand& b, const InverseOptions& options = {});
absl::StatusOr<Matrix> LuSolve(Caller caller, const LuOperands& lu, const Operand& b,
                               const InverseOptions& options = {});

// The x with l·lᴴ·x = b, for a lower triangular `l`.
Step CholeskySolveStep(const Operand& l, const Operand& b, const InverseOptions& options = {});
absl::StatusOr<Matrix> CholeskySolve(Caller caller, const Operand& l, const Operand& b,
                                     const InverseOptions& options = {});

// a⁻¹. It fails, naming the pivot, if `a` is singular.
Step InverseStep(const Operand& a, const InverseOptions& options = {});
absl::StatusOr<Matrix> Inverse(Caller caller, const Operand& a, const InverseOptions& options = {});

// Each is 1×1. A singular matrix gives 0, 0 and −∞.
struct DeterminantParts {
  Matrix value;
  Matrix sign;
  // The natural logarithm of the magnitude, which does not overflow.
  Matrix logarithm;
};

// The step's outputs are those three.
Step DeterminantStep(const Operand& a, const LuOptions& options = {});
absl::StatusOr<DeterminantParts> Determinant(Caller caller, const Operand& a,
                                             const LuOptions& options = {});

}  // namespace tilewise
