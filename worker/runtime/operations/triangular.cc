#include "core/plan/triangular.h"

#include "core/status_macros.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/solve/condition.h"
#include "worker/runtime/operations/fields.h"
#include "worker/runtime/operations/verify.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {
namespace {

absl::Status Sweep(TriangularAction action, const auto& step, StepScope& scope) {
  RETURN_IF_ERROR(Add(scope.ctx(), AlphaOf(step), scope.operand(step.b()), 0, scope.output(0)));
  if (AlphaOf(step) == 0.0) return absl::OkStatus();
  const bool a_rests = scope.plan().algorithm() == Name(Stationary::kA);
  return ApplyTriangle(scope.ctx(),
                       {a_rests ? Stationary::kA : Stationary::kB, scope.plan().panel_width()},
                       action, SideOf(step), TriangleOf(step.a(), scope), scope.output(0));
}

absl::Status Multiply(const v1::TriangularMultiply& multiply, StepScope& scope) {
  return Sweep(TriangularAction::kMultiply, multiply, scope);
}

absl::Status Solve(const v1::TriangularSolve& solve, StepScope& scope) {
  const DistView x = scope.output(0);
  if (AlphaOf(solve) != 0.0) {
    RETURN_IF_ERROR(RequireRegular(scope.ctx(), TriangleOf(solve.a(), scope),
                                   solve.has_rcond() ? solve.rcond() : Epsilon(x.type())));
  }
  RETURN_IF_ERROR(Sweep(TriangularAction::kSolve, solve, scope));
  RETURN_IF_ERROR(
      RequireFinite(scope.ctx(), {x}, "the solution", "it overflows, or the input is not finite"));
  return Verify(solve, scope);
}

const bool kRegistered =
    OperationTable<StepScope>::Add(Multiply) && OperationTable<StepScope>::Add(Solve);

}  // namespace
}  // namespace tilewise
