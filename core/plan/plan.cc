#include "core/plan/plan.h"

#include "absl/strings/str_cat.h"
#include "core/plan/planner.h"
#include "core/precision.h"
#include "core/status_macros.h"
#include "google/protobuf/descriptor.h"

namespace tilewise {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

void CollectOperands(Message& message, std::vector<v1::Operand*>& operands) {
  if (auto* operand = google::protobuf::DynamicCastMessage<v1::Operand>(&message)) {
    operands.push_back(operand);
    return;
  }
  const auto& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) {
      CollectOperands(*reflection.MutableMessage(&message, field), operands);
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
      CollectOperands(*reflection.MutableRepeatedMessage(&message, field, i), operands);
    }
  }
}

absl::Status CheckPrecision(const v1::Precision& precision) {
  if (!v1::PrecisionMode_IsValid(precision.mode())) {
    return absl::InvalidArgumentError(absl::StrCat(precision.mode(), " is not a known precision"));
  }
  if (precision.bits() < 0 || precision.bits() > Precision::kMaxBits) {
    return absl::InvalidArgumentError(absl::StrCat("the precision has ", precision.bits(),
                                                   " bits; give from 1 to ", Precision::kMaxBits));
  }
  if (precision.bits() > 0 && precision.mode() != v1::PRECISION_MODE_EMULATED) {
    return absl::InvalidArgumentError("the precision has bits, so its mode must be emulated");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::StepPlan> PlanStep(const v1::Step& step, const PoolShape& pool,
                                      OperandLookup lookup) {
  RETURN_IF_ERROR(CheckPrecision(step.precision()));
  Planner planner(step, pool, lookup);
  RETURN_IF_ERROR(OperationTable<Planner>::Call(step, planner));
  return std::move(planner).Finish();
}

const Message* OperationOf(const v1::Step& step) {
  const FieldDescriptor* field = v1::Step::descriptor()->FindFieldByNumber(step.operation_case());
  return field == nullptr ? nullptr : &v1::Step::GetReflection()->GetMessage(step, field);
}

std::string_view OperationName(const v1::Step& step) {
  const FieldDescriptor* field = v1::Step::descriptor()->FindFieldByNumber(step.operation_case());
  return field == nullptr ? "empty" : field->name();
}

std::vector<v1::Operand*> MutableOperands(v1::Step& step) {
  std::vector<v1::Operand*> operands;
  CollectOperands(step, operands);
  return operands;
}

}  // namespace tilewise
