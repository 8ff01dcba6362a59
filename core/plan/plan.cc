#include "core/plan/plan.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "core/plan/planner.h"
#include "core/precision.h"
#include "core/status_macros.h"
#include "google/protobuf/descriptor.h"

namespace tilewise {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// For each message of which steps are made, the fields that are operands or hold some.
using OperandFields = absl::flat_hash_map<const Descriptor*, std::vector<const FieldDescriptor*>>;

bool FindOperandFields(const Descriptor& type, OperandFields& found) {
  if (&type == v1::Operand::descriptor()) return true;
  if (found.try_emplace(&type).second) {
    for (int i = 0; i < type.field_count(); ++i) {
      const Descriptor* const part = type.field(i)->message_type();
      if (part && FindOperandFields(*part, found)) found[&type].push_back(type.field(i));
    }
    std::ranges::sort(found[&type], {}, &FieldDescriptor::number);
  }
  return !found[&type].empty();
}

void CollectOperands(Message& message, const Descriptor& type,
                     std::vector<v1::Operand*>& operands) {
  static const OperandFields& fields = *[] {
    auto* const found = new OperandFields;
    FindOperandFields(*v1::Step::descriptor(), *found);
    return found;
  }();
  const auto found = fields.find(&type);
  if (found == fields.end()) return operands.push_back(static_cast<v1::Operand*>(&message));
  const auto& reflection = *message.GetReflection();
  for (const FieldDescriptor* field : found->second) {
    const Descriptor& part = *field->message_type();
    if (field->is_repeated()) {
      for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
        CollectOperands(*reflection.MutableRepeatedMessage(&message, field, i), part, operands);
      }
    } else if (reflection.HasField(message, field)) {
      CollectOperands(*reflection.MutableMessage(&message, field), part, operands);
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
  const FieldDescriptor* field = v1::Step::descriptor()->FindFieldByNumber(step.operation_case());
  if (field == nullptr) return operands;
  operands.reserve(4);
  CollectOperands(*v1::Step::GetReflection()->MutableMessage(&step, field), *field->message_type(),
                  operands);
  return operands;
}

}  // namespace tilewise
