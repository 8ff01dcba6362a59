#include "worker/linalg/householder/least_squares.h"

#include <algorithm>
#include <optional>

#include "core/status_macros.h"
#include "worker/linalg/columns.h"
#include "worker/linalg/spectral/minimum_norm.h"
#include "worker/linalg/verify/given_factors.h"
#include "worker/linalg/verify/verify.h"
#include "worker/runtime/operations/fields.h"
#include "worker/runtime/operations/householder/reflectors.h"
#include "worker/runtime/operations/spectral/solver.h"

namespace tilewise {
namespace {

double RcondOf(const v1::LeastSquares& solve, const DistView& x, Index equations) {
  // In ε. QR's rounding leaves dependent columns only a few ε apart, even with millions of rows.
  constexpr Index kUsual = 32;
  // NumPy's cut-off is for double precision. In single it would drop values that are well known.
  constexpr Index kMostInSingle = 256;
  if (solve.has_rcond()) return solve.rcond();
  Index multiple = solve.minimum_norm() ? std::max(equations, x.shape().rows) : kUsual;
  if (RealType(x.type()) == ScalarType::kFloat32) multiple = std::min(multiple, kMostInSingle);
  return static_cast<double>(multiple) * Epsilon(x.type());
}

absl::Status Execute(const v1::LeastSquares& solve, StepScope& scope) {
  const DistView x = scope.output(0);
  LeastSquaresProblem problem{.b = scope.operand(solve.b()),
                              .damp = solve.damp(),
                              .rcond = RcondOf(solve, x, scope.operand(solve.b()).shape().rows),
                              .refine = solve.refine()};
  if (solve.has_a()) problem.a = scope.operand(solve.a());
  LoadedReflectors loaded;
  if (solve.has_factorization()) {
    ASSIGN_OR_RETURN(loaded, LoadReflectors(solve.factorization(), scope));
    if (problem.a)
      RETURN_IF_ERROR(verify::RequireFactorizationOf(scope.ctx(), *problem.a, loaded.q));
    problem.factorization = loaded.q;
  }
  std::optional<MinimumNorm> any_rank;
  if (solve.minimum_norm()) {
    any_rank.emplace(scope.ctx(), SvdSolverOf(scope), problem, solve.singular_values(), x);
  }
  ASSIGN_OR_RETURN(const LeastSquaresReport report, SolveLeastSquares(scope.ctx(), problem, x));
  RETURN_IF_ERROR(Verify(solve, scope, verify::LeastSquaresSolution, problem, report.residual_norms,
                         Operand{x}));
  if (!report.method.empty()) scope.set_algorithm(report.method);
  RETURN_IF_ERROR(UploadColumn(scope.ctx(), report.residual_norms, scope.output(1)));
  RETURN_IF_ERROR(UploadColumn(scope.ctx(), {&report.condition, 1}, scope.output(2)));
  if (!any_rank) return absl::OkStatus();
  const auto rank = static_cast<double>(any_rank->rank());
  RETURN_IF_ERROR(UploadColumn(scope.ctx(), {&rank, 1}, scope.output(3)));
  if (!solve.singular_values()) return absl::OkStatus();
  return UploadColumn(scope.ctx(), any_rank->singular_values(), scope.output(4));
}

const bool kRegistered = OperationTable<StepScope>::Add(Execute);

}  // namespace
}  // namespace tilewise
