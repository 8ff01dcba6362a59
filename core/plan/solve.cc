#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/factor_strategy.h"
#include "core/plan/planner.h"
#include "core/plan/precision.h"
#include "core/plan/triangular.h"
#include "core/plan/verify.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

absl::StatusOr<PlannedOperand> SquareOperand(const v1::Operand& operand, std::string_view advice,
                                             Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand("A", operand));
  if (a.shape().rows == a.shape().cols) return a;
  return absl::InvalidArgumentError(
      absl::StrCat("A is ", ToString(a.shape()), "; it must be square", advice));
}

void AddFactorization(Factorization kind, ScalarType type, const Distribution& factors,
                      Planner& planner) {
  const bool lu = kind == Factorization::kLu;
  const Index width = PanelWidthAt(factors, 0, PanelWidth(kind, planner.pool().gpu));
  planner.SetAlgorithm(lu ? "lu" : "cholesky", factors, width);
  const auto n = static_cast<double>(factors.rows.size);
  planner.AddFlops(type, (lu ? 2 : 1) * n * n * n / 3);
}

absl::Status PlanCholesky(const v1::Cholesky& cholesky, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand a, SquareOperand(cholesky.a(), "", planner));
  ASSIGN_OR_RETURN(const Distribution l, planner.AddOutput(a.type, a.shape()));
  AddFactorization(Factorization::kCholesky, a.type, l, planner);
  planner.AddPhase(a.type, CholeskyCost(a.distribution, l, planner.pool().gpu));
  if (cholesky.verify()) PlanVerification(planner, {a.distribution, l}, l.rows.size);
  PlanUpdatePrecision(planner, a.type, l, Accuracy::kAny);
  return absl::OkStatus();
}

absl::Status PlanSolve(const v1::Solve& solve, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand a,
                   SquareOperand(solve.a(), ", or use least squares", planner));
  ASSIGN_OR_RETURN(const PlannedOperand b, planner.OperandOfSameType("B", solve.b()));
  const Index n = a.shape().rows;
  if (b.shape().rows != n) {
    return absl::InvalidArgumentError(absl::StrCat("A is ", ToString(a.shape()), " but B is ",
                                                   ToString(b.shape()), "; B must have ", n,
                                                   " rows"));
  }
  RETURN_IF_ERROR(CheckRcond(solve.rcond()));
  ASSIGN_OR_RETURN(const Distribution x, planner.AddOutput(a.type, b.shape()));

  const Factorization kind =
      solve.positive_definite() ? Factorization::kCholesky : Factorization::kLu;
  const Distribution factors = FactorsOf(kind, planner.pool(), a.distribution);
  AddFactorization(kind, a.type, factors, planner);
  planner.AddPhase(a.type, SolveCost(kind, planner.pool(), a.distribution, b.distribution, x,
                                     !solve.has_rcond() || solve.rcond() > 0));
  if (solve.verify()) {
    PlanVerification(planner, {a.distribution, b.distribution, x}, std::max(n, b.shape().cols));
  }
  PlanUpdatePrecision(planner, a.type, factors, Accuracy::kFull);
  // Two substitutions, and after LU a residual.
  planner.AddFlops(a.type, (solve.positive_definite() ? 2 : 4) * static_cast<double>(n) *
                               static_cast<double>(b.shape().elements()));
  return absl::OkStatus();
}

const bool kRegistered =
    OperationTable<Planner>::Add(PlanCholesky) && OperationTable<Planner>::Add(PlanSolve);

}  // namespace
}  // namespace tilewise
