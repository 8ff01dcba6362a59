#include "core/factor/triangular_plan.h"

#include "core/status_macros.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/factor/condition.h"
#include "worker/linalg/factor/structure.h"
#include "worker/linalg/verify/verify.h"
#include "worker/runtime/operations/fields.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {
namespace {

// Collective. With α = 0 nothing of the matrix is read, so either triangle will do.
absl::StatusOr<TriangularOperand> TriangleOf(const auto& step, StepScope& scope) {
  const v1::Triangular& a = step.a();
  const Operand& matrix = scope.operand(a.matrix());
  bool lower = a.lower();
  if (!a.has_lower() && AlphaOf(step) != 0.0) {
    ASSIGN_OR_RETURN(lower, OnlyZeros(scope.ctx(), matrix, Uplo::kUpper));
  }
  return TriangularOperand{matrix, lower ? Uplo::kLower : Uplo::kUpper,
                           a.unit_diagonal() ? Diag::kUnit : Diag::kNonUnit};
}

absl::Status Sweep(TriangularAction action, const auto& step, const TriangularOperand& a,
                   StepScope& scope) {
  RETURN_IF_ERROR(Add(scope.ctx(), AlphaOf(step), scope.operand(step.b()), 0, scope.output(0)));
  if (AlphaOf(step) == 0.0) return absl::OkStatus();
  const bool a_rests = scope.plan().algorithm() == Name(Stationary::kA);
  return ApplyTriangle(scope.ctx(),
                       {a_rests ? Stationary::kA : Stationary::kB, scope.plan().panel_width()},
                       action, SideOf(step), a, scope.output(0));
}

absl::Status Multiply(const v1::TriangularMultiply& multiply, StepScope& scope) {
  ASSIGN_OR_RETURN(const TriangularOperand a, TriangleOf(multiply, scope));
  return Sweep(TriangularAction::kMultiply, multiply, a, scope);
}

absl::Status Solve(const v1::TriangularSolve& solve, StepScope& scope) {
  const DistView x = scope.output(0);
  ASSIGN_OR_RETURN(const TriangularOperand a, TriangleOf(solve, scope));
  if (AlphaOf(solve) != 0.0) {
    RETURN_IF_ERROR(
        RequireRegular(scope.ctx(), a, solve.has_rcond() ? solve.rcond() : Epsilon(x.type())));
  }
  RETURN_IF_ERROR(Sweep(TriangularAction::kSolve, solve, a, scope));
  RETURN_IF_ERROR(
      RequireFinite(scope.ctx(), {x}, "the solution", "it overflows, or the input is not finite"));
  return Verify(solve, scope, verify::TriangularSolution, SideOf(solve), a, AlphaOf(solve),
                scope.operand(solve.b()), Operand{x});
}

const bool kRegistered =
    OperationTable<StepScope>::Add(Multiply) && OperationTable<StepScope>::Add(Solve);

}  // namespace
}  // namespace tilewise
