// Products and solves with a triangular matrix.
#pragma once

#include <optional>

#include "client/cpp/session.h"

namespace tilewise {

struct TriangularOptions {
  // The triangle of `a` that is read, after any transpose. If unset, it is the upper one, unless
  // `a` has only zeros above its diagonal.
  std::optional<Uplo> uplo;
  Diag diag = Diag::kNonUnit;
  Side side = Side::kLeft;
  Coefficient alpha = 1;
  // Only for a solve. Tests it on the pool; see StepReport::residual.
  bool verify = false;
};

// α·a·b, or α·b·a from the right, where a vector is a row.
Step MultiplyTriangularStep(const Operand& a, const Operand& b,
                            const TriangularOptions& options = {});
absl::StatusOr<Matrix> MultiplyTriangular(Caller caller, const Operand& a, const Operand& b,
                                          const TriangularOptions& options = {});

// α·a⁻¹·b or α·b·a⁻¹. It fails if a's scaled condition number is above 1/rcond, by default 1/ε.
Step SolveTriangularStep(const Operand& a, const Operand& b, const TriangularOptions& options = {},
                         std::optional<double> rcond = std::nullopt);
absl::StatusOr<Matrix> SolveTriangular(Caller caller, const Operand& a, const Operand& b,
                                       const TriangularOptions& options = {},
                                       std::optional<double> rcond = std::nullopt);

}  // namespace tilewise
