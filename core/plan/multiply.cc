#include "absl/strings/str_cat.h"
#include "core/gram_operands.h"
#include "core/gram_strategy.h"
#include "core/plan/planner.h"
#include "core/plan/verify.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

absl::Status PlanGram(const PlannedOperand& a, const Distribution& output, Planner& planner) {
  const auto [method, width, cost] = ChooseGramStrategy(a.distribution, output, planner.pool().gpu);
  planner.SetAlgorithm(Name(method), method == GramMethod::kPanels ? output : a.distribution,
                       width);
  planner.AddPhase(a.type, cost);
  const Index n = a.shape().rows;
  planner.AddFlops(a.type, static_cast<double>(method == GramMethod::kFull ? 2 * n : n + 1) *
                               static_cast<double>(a.shape().elements()));
  return absl::OkStatus();
}

absl::Status Plan(const v1::Multiply& multiply, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand("A", multiply.a()));
  ASSIGN_OR_RETURN(const PlannedOperand b, planner.OperandOfSameType("B", multiply.b()));
  if (a.shape().cols != b.shape().rows) {
    return absl::InvalidArgumentError(absl::StrCat("op(A) is ", ToString(a.shape()),
                                                   " but op(B) is ", ToString(b.shape()),
                                                   "; the inner sizes must match"));
  }
  RETURN_IF_ERROR(planner.Number("alpha", multiply.alpha(), a.type).status());
  ASSIGN_OR_RETURN(const Coefficient beta, planner.Number("beta", multiply.beta(), a.type));
  const Shape shape{a.shape().rows, b.shape().cols};
  ASSIGN_OR_RETURN(const Distribution output, planner.AddOutput(a.type, shape));
  if (multiply.verify()) PlanVerification(planner, {a.distribution, b.distribution, output});

  if (multiply.has_c()) {
    ASSIGN_OR_RETURN(const PlannedOperand c, planner.OperandOfSameType("C", multiply.c()));
    if (c.shape() != shape) {
      return absl::InvalidArgumentError(absl::StrCat("op(A)·op(B) is ", ToString(shape),
                                                     " but C is ", ToString(c.shape()),
                                                     "; the sizes must match"));
    }
    if (beta != 0.0) planner.AddPhase(a.type, ChooseCopyStrategy(c.distribution, output).cost);
    if (multiply.verify()) PlanVerification(planner, {c.distribution, output});
  } else if (beta != 0.0) {
    return absl::InvalidArgumentError("beta is not 0 but C is missing; give C or leave beta out");
  }

  if (!a.shape().empty() && IsGramProduct(multiply, shape)) return PlanGram(a, output, planner);
  const GemmStrategy strategy =
      ChooseGemmStrategy(a.distribution, b.distribution, output, planner.pool().gpu);
  const Distribution* resting[] = {&a.distribution, &b.distribution, &output};
  planner.SetAlgorithm(Name(strategy.stationary), *resting[static_cast<int>(strategy.stationary)],
                       strategy.panel_width);
  planner.AddPhase(a.type, strategy.cost);
  planner.AddFlops(a.type,
                   2 * static_cast<double>(shape.elements()) * static_cast<double>(a.shape().cols));
  return absl::OkStatus();
}

const bool kRegistered = OperationTable<Planner>::Add(Plan);

}  // namespace
}  // namespace tilewise
