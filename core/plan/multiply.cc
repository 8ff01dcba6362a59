#include "absl/strings/str_cat.h"
#include "core/plan/product.h"
#include "core/plan/verify.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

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
    if (!multiply.has_beta()) {
      return absl::InvalidArgumentError(
          "C is given without beta, and would be ignored; give beta = 1 to add it, or leave C out");
    }
    if (beta != 0.0) {
      planner.AddPhase(a.type, ChooseCopyStrategy(c.distribution, output).cost.workspace,
                       Traffic(output.grid()).Copy(c.distribution, output));
    }
    if (multiply.verify()) PlanVerification(planner, {c.distribution, output});
  } else if (beta != 0.0) {
    return absl::InvalidArgumentError("beta is not 0 but C is missing; give C or leave beta out");
  }

  PlanProduct(multiply, a, b, output, planner);
  return absl::OkStatus();
}

const bool kRegistered = OperationTable<Planner>::Add(Plan);

}  // namespace
}  // namespace tilewise
