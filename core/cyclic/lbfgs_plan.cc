#include <cmath>

#include "absl/strings/str_cat.h"
#include "core/cyclic/blas_plan.h"
#include "core/cyclic/history.h"
#include "core/status_macros.h"
#include "core/wire.h"

namespace tilewise {
namespace {

constexpr char kAlgorithm[] = "compact";

absl::Status PlanVector(const char* label, const v1::Operand& message, const MatrixSpec& history,
                        Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand vector, planner.Operand(label, message));
  if (vector.type != history.type || vector.shape() != history.shape) {
    return absl::InvalidArgumentError(absl::StrCat(
        label, " is ", ToString(vector.shape()), " ", Name(vector.type),
        " but the history's vectors are ", ToString(history.shape), " ", Name(history.type)));
  }
  const bool packed = !message.has_window() || history.shape.cols == 1;
  PlanPlacement(planner, vector, planner.pool().Distribute(history),
                packed && FromProto(message.op()) == Op::kNone);
  return absl::OkStatus();
}

// A push and a product both take 4 multiply-adds for each slot and element, and one reduction.
void PlanPasses(const MatrixSpec& history, Planner& planner) {
  const Distribution where = planner.pool().Distribute(history);
  const HistorySizes sizes(history.type, where.MaxLocalShape(), history.history_slots);
  planner.SetAlgorithm(kAlgorithm, where, 0);
  planner.AddHeldBytes(sizes.workspace_bytes());
  if (where.grid().ranks() > 1) planner.AddPhase(ScalarType::kFloat64, {4 * sizes.slots, 0});
  planner.AddFlops(sizes.type, 8 * static_cast<double>(sizes.slots) *
                                   static_cast<double>(history.shape.elements()) *
                                   (IsComplex(history.type) ? 2 : 1));
}

absl::Status PlanNumbers(Index count, Planner& planner) {
  return planner.AddOutput(ScalarType::kFloat64, {count, 1}, Layout::kReplicated).status();
}

absl::Status PlanCreate(const v1::LbfgsCreate& create, Planner& planner) {
  ASSIGN_OR_RETURN(const ScalarType type, FromProto(create.type()));
  ASSIGN_OR_RETURN(const Distribution where,
                   planner.AddHistory(type, {create.rows(), create.cols()}, create.slots()));
  planner.SetAlgorithm(kAlgorithm, where, 0);
  return absl::OkStatus();
}

absl::Status PlanPush(const v1::LbfgsPush& push, Planner& planner) {
  ASSIGN_OR_RETURN(const MatrixSpec history, planner.History(push.history()));
  if (push.expected_version() < 0) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the expected version is ", push.expected_version(), "; versions count from 0"));
  }
  RETURN_IF_ERROR(PlanVector("the step", push.step(), history, planner));
  RETURN_IF_ERROR(PlanVector("the gradient change", push.gradient_change(), history, planner));
  PlanPasses(history, planner);
  return PlanNumbers(3, planner);
}

absl::Status PlanApply(const v1::LbfgsApply& apply, Planner& planner) {
  ASSIGN_OR_RETURN(const MatrixSpec history, planner.History(apply.history()));
  if (apply.has_gamma() && !(std::isnormal(apply.gamma()) && apply.gamma() > 0)) {
    return absl::InvalidArgumentError(
        absl::StrCat("gamma is ", apply.gamma(), "; it must be finite and above 0"));
  }
  RETURN_IF_ERROR(PlanVector("the vector", apply.vector(), history, planner));
  ASSIGN_OR_RETURN(const Distribution output,
                   planner.AddOutput(history.type, history.shape, history.layout));
  PlanComputeInto(planner, history.type, output, planner.pool().Distribute(history));
  PlanPasses(history, planner);
  if (apply.hessian()) {
    planner.AddHostBytes(4 * HistorySizes(history.type, {}, history.history_slots).gram_bytes());
  }
  return absl::OkStatus();
}

absl::Status PlanInspect(const v1::LbfgsInspect& inspect, Planner& planner) {
  ASSIGN_OR_RETURN(const MatrixSpec history, planner.History(inspect.history()));
  planner.SetAlgorithm(kAlgorithm, planner.pool().Distribute(history), 0);
  return PlanNumbers(2, planner);
}

using Table = OperationTable<Planner>;
const bool kRegistered = Table::Add(PlanCreate) && Table::Add(PlanPush) && Table::Add(PlanApply) &&
                         Table::Add(PlanInspect);

}  // namespace
}  // namespace tilewise
