// The steps between a matrix and its diagonal.
#include "absl/strings/str_cat.h"
#include "core/arrays/passes.h"
#include "core/plan/planner.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

absl::Status PlanMakeDiagonal(const v1::MakeDiagonal& make, Planner& planner) {
  planner.AllowAllTypes();
  ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand("A", make.a()));
  if (a.shape().rows != 1 && a.shape().cols != 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("A is ", ToString(a.shape()), "; a diagonal must be one row or one column"));
  }
  const Index n = a.shape().elements();
  ASSIGN_OR_RETURN(const Distribution output, planner.AddOutput(a.type, {n, n}));
  planner.SetAlgorithm("broadcast", output, 0);
  planner.AllowHostMatrices();
  if (n > 0)
    planner.AddPhase(a.type, HoldingCost(a.distribution, BroadcastOver(output, a.shape())));
  return absl::OkStatus();
}

absl::Status PlanTakeDiagonal(const v1::TakeDiagonal& take, Planner& planner) {
  planner.AllowAllTypes();
  ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand("A", take.a()));
  const Distribution square = a.distribution.Sub(DiagonalSquare(a.shape(), take.offset()));
  ASSIGN_OR_RETURN(const Distribution output, planner.AddOutput(a.type, {square.rows.size, 1}));
  planner.SetAlgorithm("gather", square, GatheredRows(square));
  planner.AddPhase(a.type, GatherCost(square, output));
  planner.AllowHostMatrices();
  return absl::OkStatus();
}

using Table = OperationTable<Planner>;
const bool kRegistered = Table::Add(PlanMakeDiagonal) && Table::Add(PlanTakeDiagonal);

}  // namespace
}  // namespace tilewise
