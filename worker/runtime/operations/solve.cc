#include "worker/linalg/factor/solve.h"

#include "worker/linalg/factor/cholesky.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {
namespace {

absl::Status Factor(const v1::Cholesky& cholesky, StepScope& scope) {
  return Cholesky(scope.ctx(), scope.operand(cholesky.a()), scope.output(0));
}

absl::Status Solve(const v1::Solve& solve, StepScope& scope) {
  const DistView x = scope.output(0);
  return (solve.positive_definite() ? SolvePositiveDefinite : SolveGeneral)(
      scope.ctx(), scope.operand(solve.a()), scope.operand(solve.b()),
      solve.has_rcond() ? solve.rcond() : Epsilon(x.type()), x);
}

const bool kRegistered =
    OperationTable<StepScope>::Add(Factor) && OperationTable<StepScope>::Add(Solve);

}  // namespace
}  // namespace tilewise
