#include "core/factor/triangular_plan.h"

#include "absl/strings/str_cat.h"
#include "core/errors/cause.h"
#include "core/factor/blocking.h"
#include "core/factor/triangular_choice.h"
#include "core/plan/planner.h"
#include "core/status_macros.h"
#include "core/verify/verify_plan.h"

namespace tilewise {
namespace {

// Returns A.
absl::StatusOr<PlannedOperand> PlanSweep(const auto& step, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand("A", step.a().matrix()));
  ASSIGN_OR_RETURN(const PlannedOperand b, planner.OperandOfSameType("B", step.b()));
  if (!v1::Side_IsValid(step.side())) {
    return absl::InvalidArgumentError(absl::StrCat(step.side(), " is not a known side"));
  }
  const bool left = SideOf(step) == Side::kLeft;
  const Index n = a.shape().rows;
  if (a.shape().cols != n) {
    return LinearAlgebraError(
        absl::StrCat("A is ", ToString(a.shape()), "; a triangular matrix must be square"));
  }
  if ((left ? b.shape().rows : b.shape().cols) != n) {
    return absl::InvalidArgumentError(absl::StrCat(
        "A is ", ToString(a.shape()), " but B is ", ToString(b.shape()), "; with A on the ",
        left ? "left" : "right", ", B must have ", n, left ? " rows" : " columns"));
  }
  RETURN_IF_ERROR(planner.Number("alpha", step.alpha(), a.type).status());
  ASSIGN_OR_RETURN(const Distribution output, planner.AddOutput(a.type, b.shape()));

  const TriangularStrategy strategy =
      ChooseTriangularStrategy(SideOf(step), a.distribution, output, planner.pool().device);
  planner.SetAlgorithm(Name(strategy.stationary),
                       strategy.stationary == Stationary::kA ? a.distribution : output,
                       strategy.panel_width);
  if (!step.a().has_lower()) {
    planner.AddPhase(a.type, StructureCost(a.distribution, planner.pool().device));
  }
  planner.AddPhase(a.type, CopyCost(b.distribution, output));
  planner.AddPhase(a.type, strategy.cost);
  planner.AddFlops(a.type, static_cast<double>(b.shape().elements()) * static_cast<double>(n));
  if constexpr (requires { step.verify(); }) {
    if (step.verify()) PlanVerification(planner, {a.distribution, b.distribution, output});
  }
  return a;
}

absl::Status PlanMultiply(const v1::TriangularMultiply& multiply, Planner& planner) {
  return PlanSweep(multiply, planner).status();
}

absl::Status PlanSolve(const v1::TriangularSolve& solve, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand planned, PlanSweep(solve, planner));
  const auto& [type, a] = planned;
  RETURN_IF_ERROR(CheckRcond(solve.rcond()));
  // Without the estimate, which copies the triangle, only its diagonal is read.
  const bool estimated = !solve.has_rcond() || solve.rcond() > 0;
  planner.AddPhase(type,
                   estimated ? ConditionCost(a, planner.pool().device) : Cost{0, a.rows.size + 2});
  return absl::OkStatus();
}

const bool kRegistered =
    OperationTable<Planner>::Add(PlanMultiply) && OperationTable<Planner>::Add(PlanSolve);

}  // namespace

absl::Status CheckRcond(double rcond) {
  if (rcond >= 0 && rcond < 1) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("rcond is ", rcond, "; it must be at least 0 and below 1"));
}

}  // namespace tilewise
