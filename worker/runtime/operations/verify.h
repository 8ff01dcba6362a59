// The end of each operation that has a `verify` field. If that is set, these test the step's
// outputs, and put the residual in its report or fail it. Collective. PlanVerification has counted
// the cost.
#pragma once

#include <span>

#include "absl/status/status.h"
#include "worker/linalg/verify/verify.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {

absl::Status Verify(const v1::Multiply& multiply, StepScope& scope);
absl::Status Verify(const v1::TriangularSolve& solve, StepScope& scope, const TriangularOperand& a);
absl::Status Verify(const v1::Cholesky& cholesky, StepScope& scope, const HermitianOperand& a);
absl::Status Verify(const v1::Solve& solve, StepScope& scope, const HermitianOperand& a);
absl::Status Verify(const v1::Solve& solve, StepScope& scope, const Scaling& scaling);
absl::Status Verify(const v1::Qr& qr, StepScope& scope, const Reflectors& q, const Operand& tau);
absl::Status Verify(const v1::LeastSquares& solve, StepScope& scope,
                    const LeastSquaresProblem& problem, std::span<const double> residual_norms);

}  // namespace tilewise
