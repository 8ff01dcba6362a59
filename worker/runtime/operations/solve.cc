#include "worker/linalg/factor/solve.h"

#include "core/status_macros.h"
#include "worker/linalg/factor/cholesky.h"
#include "worker/runtime/operations/verify.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {
namespace {

absl::Status Factor(const v1::Cholesky& cholesky, StepScope& scope) {
  RETURN_IF_ERROR(Cholesky(scope.ctx(), scope.operand(cholesky.a()), scope.output(0)));
  return Verify(cholesky, scope);
}

absl::Status Solve(const v1::Solve& solve, StepScope& scope) {
  const Operand& a = scope.operand(solve.a());
  const Operand& b = scope.operand(solve.b());
  const DistView x = scope.output(0);
  const double rcond = solve.has_rcond() ? solve.rcond() : Epsilon(x.type());
  Scaling scaling;
  if (solve.positive_definite()) {
    RETURN_IF_ERROR(SolvePositiveDefinite(scope.ctx(), a, b, rcond, x));
  } else {
    ASSIGN_OR_RETURN(scaling, SolveGeneral(scope.ctx(), a, b, rcond, x));
  }
  return Verify(solve, scope, scaling);
}

const bool kRegistered =
    OperationTable<StepScope>::Add(Factor) && OperationTable<StepScope>::Add(Solve);

}  // namespace
}  // namespace tilewise
