#include "absl/strings/str_cat.h"
#include "core/plan/planner.h"
#include "core/status_macros.h"
#include "core/wire.h"

namespace tilewise {
namespace {

absl::Status Plan(const v1::Copy& copy, Planner& planner) {
  planner.AllowAllTypes();
  ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand("A", copy.a()));
  ScalarType type = a.type;
  if (copy.type() != v1::ELEMENT_TYPE_UNSPECIFIED) {
    ASSIGN_OR_RETURN(type, FromProto(copy.type()));
  }
  if (IsComplex(a.type) && !IsComplex(type)) {
    return absl::InvalidArgumentError(absl::StrCat("converting ", Name(a.type), " to ", Name(type),
                                                   " would drop the imaginary parts"));
  }
  ASSIGN_OR_RETURN(const Distribution output, planner.AddOutput(type, a.shape()));
  const CopyStrategy strategy = ChooseCopyStrategy(a.distribution, output);
  planner.SetAlgorithm(Aligned(a.distribution, output) ? "local" : "redistribute", output,
                       strategy.panel_width);
  planner.AddPhase(a.type, strategy.cost.workspace,
                   Traffic(output.grid()).Copy(a.distribution, output));
  planner.AllowHostMatrices();
  if (type != a.type && FromProto(copy.a().op()) != Op::kNone) {
    planner.AddHeldBytes(LargestPanel(output, strategy.cut, strategy.panel_width) * SizeOf(a.type));
  }
  return absl::OkStatus();
}

const bool kRegistered = OperationTable<Planner>::Add(Plan);

}  // namespace
}  // namespace tilewise
