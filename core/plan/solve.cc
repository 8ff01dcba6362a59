#include <algorithm>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "core/check_strategy.h"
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

// `cost` is that of the work on the lower triangle of a matrix. A's upper triangle is its
// adjoint's.
absl::Status PlanHermitian(v1::HermitianPart part, const PlannedOperand& a,
                           absl::FunctionRef<Cost(const Distribution&)> cost, Planner& planner) {
  if (!v1::HermitianPart_IsValid(part)) {
    return absl::InvalidArgumentError(absl::StrCat(part, " is not a known triangle"));
  }
  const Distribution turned = a.distribution.Transposed();
  planner.AddPhase(a.type, cost(part == v1::HERMITIAN_PART_UPPER ? turned : a.distribution));
  if (part == v1::HERMITIAN_PART_UNSPECIFIED) {
    planner.AddPhase(a.type, HermitianCheckCost(a.distribution, planner.pool().gpu));
    planner.AddPhase(a.type, {0, cost(turned).workspace});
  }
  return absl::OkStatus();
}

absl::Status PlanCholesky(const v1::Cholesky& cholesky, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand a, SquareOperand(cholesky.a(), "", planner));
  ASSIGN_OR_RETURN(const Distribution l, planner.AddOutput(a.type, a.shape()));
  AddFactorization(Factorization::kCholesky, a.type, l, planner);
  const auto cost = [&](const Distribution& lower) {
    return CholeskyCost(lower, l, planner.pool().gpu);
  };
  RETURN_IF_ERROR(PlanHermitian(cholesky.triangle(), a, cost, planner));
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
  const auto cost = [&](const Distribution& matrix) {
    return SolveCost(kind, planner.pool(), matrix, b.distribution, x,
                     !solve.has_rcond() || solve.rcond() > 0);
  };
  if (solve.positive_definite()) {
    RETURN_IF_ERROR(PlanHermitian(solve.triangle(), a, cost, planner));
  } else if (solve.triangle() == v1::HERMITIAN_PART_UNSPECIFIED) {
    planner.AddPhase(a.type, cost(a.distribution));
  } else {
    return absl::InvalidArgumentError(
        "triangle needs positive_definite; for a triangular matrix, use a triangular solve");
  }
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
