#include "worker/linalg/householder/least_squares.h"

#include "core/status_macros.h"
#include "worker/linalg/columns.h"
#include "worker/linalg/verify/given_factors.h"
#include "worker/linalg/verify/verify.h"
#include "worker/runtime/operations/fields.h"
#include "worker/runtime/operations/householder/reflectors.h"

namespace tilewise {
namespace {

// In ε. QR's rounding leaves dependent columns only a few ε apart, even with millions of rows.
constexpr double kUsualRcond = 32;

absl::Status Execute(const v1::LeastSquares& solve, StepScope& scope) {
  const DistView x = scope.output(0);
  LeastSquaresProblem problem{
      .b = scope.operand(solve.b()),
      .damp = solve.damp(),
      .rcond = solve.has_rcond() ? solve.rcond() : kUsualRcond * Epsilon(x.type()),
      .refine = solve.refine()};
  if (solve.has_a()) problem.a = scope.operand(solve.a());
  LoadedReflectors loaded;
  if (solve.has_factorization()) {
    ASSIGN_OR_RETURN(loaded, LoadReflectors(solve.factorization(), scope));
    if (problem.a)
      RETURN_IF_ERROR(verify::RequireFactorizationOf(scope.ctx(), *problem.a, loaded.q));
    problem.factorization = loaded.q;
  }
  ASSIGN_OR_RETURN(const LeastSquaresReport report, SolveLeastSquares(scope.ctx(), problem, x));
  RETURN_IF_ERROR(Verify(solve, scope, verify::LeastSquaresSolution, problem, report.residual_norms,
                         Operand{x}));
  if (!report.method.empty()) scope.set_algorithm(report.method);
  RETURN_IF_ERROR(UploadColumn(scope.ctx(), report.residual_norms, scope.output(1)));
  return UploadColumn(scope.ctx(), {&report.condition, 1}, scope.output(2));
}

const bool kRegistered = OperationTable<StepScope>::Add(Execute);

}  // namespace
}  // namespace tilewise
