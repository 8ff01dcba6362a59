#include <algorithm>
#include <limits>
#include <optional>

#include "absl/strings/str_cat.h"
#include "core/check_strategy.h"
#include "core/least_squares_strategy.h"
#include "core/plan/precision.h"
#include "core/plan/reflectors.h"
#include "core/plan/triangular.h"
#include "core/plan/verify.h"
#include "core/qr_strategy.h"
#include "core/status_macros.h"
#include "core/triangular_strategy.h"

namespace tilewise {
namespace {

absl::Status CheckDamp(double damp, ScalarType type) {
  return Dispatch(type, [&]<Scalar T>() {
    using Limits = std::numeric_limits<Real<T>>;
    if (damp == 0 || (damp >= Limits::min() && damp <= Limits::max())) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat(
        "damp is ", damp, "; it must be 0, or a positive number that ", Name(type), " holds"));
  });
}

absl::StatusOr<PlannedReflectors> PlanFactorization(const v1::Reflectors& message,
                                                    const std::optional<PlannedOperand>& a,
                                                    Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedReflectors q, PlanReflectors(message, planner));
  ASSIGN_OR_RETURN(const PlannedOperand whole,
                   planner.Operand("the reflectors", message.vectors()));
  const auto wrong = [&](const auto&... words) {
    return absl::InvalidArgumentError(
        absl::StrCat("the factorization is of a ", ToString(whole.shape()), " matrix", words...));
  };
  if (a && a->shape() != whole.shape()) return wrong(" but A is ", ToString(a->shape()));
  if (whole.shape().rows < whole.shape().cols) {
    return wrong(", and a wide one needs that of its adjoint; give the matrix itself instead");
  }
  if (q.vectors.shape() != whole.shape()) {
    return wrong(" but tau is ", ToString(Shape{q.vectors.cols.size, 1}),
                 "; least squares needs a value for each column");
  }
  if (a) {
    planner.AddPhase(q.type,
                     FactorizationCheckCost(planner.pool(), a->distribution, q.vectors, q.stored));
  }
  return q;
}

absl::Status Plan(const v1::LeastSquares& solve, Planner& planner) {
  const PoolShape& pool = planner.pool();
  std::optional<PlannedOperand> a;
  std::optional<PlannedReflectors> q;
  if (solve.has_a() || !solve.has_factorization()) {
    ASSIGN_OR_RETURN(a, planner.Operand("A", solve.a()));
  } else if (solve.refine()) {
    return absl::InvalidArgumentError("refine needs A as well as its factorization");
  }
  if (solve.has_factorization()) {
    ASSIGN_OR_RETURN(q, PlanFactorization(solve.factorization(), a, planner));
  }
  ASSIGN_OR_RETURN(const PlannedOperand b, planner.OperandOfSameType("B", solve.b()));
  const LeastSquaresCase problem{q && !solve.refine() ? q->vectors : a->distribution,
                                 b.distribution, solve.damp() > 0, solve.refine()};
  const auto [m, n] = problem.a.shape();
  const Index count = b.shape().cols;
  if (b.shape().rows != m) {
    return absl::InvalidArgumentError(absl::StrCat("A is ", ToString(problem.a.shape()),
                                                   " but B is ", ToString(b.shape()),
                                                   "; they must have the same number of rows"));
  }
  RETURN_IF_ERROR(CheckDamp(solve.damp(), b.type));
  RETURN_IF_ERROR(CheckRcond(solve.rcond()));
  ASSIGN_OR_RETURN(const Distribution x, planner.AddOutput(b.type, {n, count}));
  RETURN_IF_ERROR(planner.AddOutput(RealType(b.type), {count, 1}).status());
  RETURN_IF_ERROR(planner.AddOutput(RealType(b.type), {1, 1}).status());

  planner.AddPhase(b.type, q ? LeastSquaresCost(pool, problem, q->vectors, q->stored, x)
                             : LeastSquaresCost(pool, problem, x));
  planner.AddPhase(b.type, kFiniteCheckCost);
  if (solve.verify()) {
    PlanVerification(planner, {a ? a->distribution : q->vectors, b.distribution, x},
                     std::max(n, count), a ? std::nullopt : q);
  }
  const Distribution factored = LeastSquaresLayouts(pool, problem).m;
  PlanUpdatePrecision(planner, b.type, factored, Accuracy::kFull);
  const Index k = factored.cols.size;
  const bool reused = q && !(problem.damped && problem.refined);
  const char* const first_try = SuitsSeminormal(problem) ? "seminormal" : "cholesky-qr2";
  planner.SetAlgorithm(reused ? "reused-qr" : first_try, factored, BlockFactorsShape(pool, k).rows);
  if (!reused || problem.damped)
    planner.AddFlops(b.type, QrFlops(reused ? Shape{2 * k, k} : factored.shape()));
  planner.AddFlops(b.type, ApplyQFlops(factored.shape(), count) +
                               static_cast<double>(k * count) * static_cast<double>(k));
  return absl::OkStatus();
}

const bool kRegistered = OperationTable<Planner>::Add(Plan);

}  // namespace
}  // namespace tilewise
