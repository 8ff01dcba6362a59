#include "worker/linalg/factor/solve.h"

#include "core/status_macros.h"
#include "worker/linalg/factor/cholesky.h"
#include "worker/linalg/verify/verify.h"
#include "worker/runtime/operations/fields.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {
namespace {

// In ε. Rounding leaves the Gram matrix of dependent columns a few ε from singular.
constexpr double kUsualRcond = 8;

// Collective.
absl::StatusOr<HermitianOperand> HermitianOf(const auto& step, StepScope& scope) {
  const Operand& a = scope.operand(step.a());
  if (step.triangle() == v1::HERMITIAN_PART_UNSPECIFIED) return AsHermitian(scope.ctx(), a);
  return HermitianOperand{
      a, step.triangle() == v1::HERMITIAN_PART_LOWER ? Uplo::kLower : Uplo::kUpper};
}

absl::Status Factor(const v1::Cholesky& cholesky, StepScope& scope) {
  ASSIGN_OR_RETURN(const HermitianOperand a, HermitianOf(cholesky, scope));
  RETURN_IF_ERROR(Cholesky(scope.ctx(), a, scope.output(0)));
  return Verify(cholesky, scope, verify::CholeskyFactor, a, Operand{scope.output(0)});
}

absl::Status Solve(const v1::Solve& solve, StepScope& scope) {
  const Operand& b = scope.operand(solve.b());
  const DistView x = scope.output(0);
  const double rcond = solve.has_rcond() ? solve.rcond() : kUsualRcond * Epsilon(x.type());
  if (solve.positive_definite()) {
    ASSIGN_OR_RETURN(const HermitianOperand a, HermitianOf(solve, scope));
    RETURN_IF_ERROR(SolvePositiveDefinite(scope.ctx(), a, b, rcond, x));
    return Verify(solve, scope, verify::DefiniteSolution, a, b, Operand{x});
  }
  ASSIGN_OR_RETURN(const Scaling scaling,
                   SolveGeneral(scope.ctx(), scope.operand(solve.a()), b, rcond, x));
  return Verify(solve, scope, verify::GeneralSolution, scope.operand(solve.a()), scaling, b,
                Operand{x});
}

const bool kRegistered =
    OperationTable<StepScope>::Add(Factor) && OperationTable<StepScope>::Add(Solve);

}  // namespace
}  // namespace tilewise
