#include "client/cli/step_syntax.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/status_macros.h"

namespace tilewise::cli {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

absl::Status ReadMessage(const YamlValue& value, const IsDefined& is_defined, Message& message);

// Sets a single field, or adds to a repeated one.
absl::Status ReadField(const YamlValue& value, const IsDefined& is_defined,
                       const FieldDescriptor* field, Message& message) {
  using Reflection = google::protobuf::Reflection;
  const Reflection& reflection = *message.GetReflection();
  const auto store = [&](auto set, auto add, const auto& parsed) {
    if (parsed.ok()) (reflection.*(field->is_repeated() ? add : set))(&message, field, *parsed);
    return parsed.status();
  };
  const auto real = [&]() -> absl::StatusOr<double> {
    ASSIGN_OR_RETURN(const Coefficient number, value.Number());
    if (number.imag() != 0) return value.Error("must be a real number");
    return number.real();
  };
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return store(&Reflection::SetInt32, &Reflection::AddInt32,
                   value.Integer(INT32_MIN, INT32_MAX));
    case FieldDescriptor::CPPTYPE_INT64:
      return store(&Reflection::SetInt64, &Reflection::AddInt64,
                   value.Integer(INT64_MIN, INT64_MAX));
    case FieldDescriptor::CPPTYPE_UINT32:
      return store(&Reflection::SetUInt32, &Reflection::AddUInt32, value.Integer(0, UINT32_MAX));
    case FieldDescriptor::CPPTYPE_UINT64:
      return store(&Reflection::SetUInt64, &Reflection::AddUInt64, value.Integer(0, INT64_MAX));
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return store(&Reflection::SetDouble, &Reflection::AddDouble, real());
    case FieldDescriptor::CPPTYPE_FLOAT:
      return store(&Reflection::SetFloat, &Reflection::AddFloat, real());
    case FieldDescriptor::CPPTYPE_BOOL:
      return store(&Reflection::SetBool, &Reflection::AddBool, value.Flag());
    case FieldDescriptor::CPPTYPE_ENUM: {
      ASSIGN_OR_RETURN(const int choice, value.Choice(ShortNames(*field->enum_type())));
      return store(&Reflection::SetEnumValue, &Reflection::AddEnumValue,
                   absl::StatusOr<int>(field->enum_type()->value(choice + 1)->number()));
    }
    case FieldDescriptor::CPPTYPE_STRING: {
      using Setter = void (Reflection::*)(Message*, const FieldDescriptor*, std::string) const;
      return store(Setter{&Reflection::SetString}, Setter{&Reflection::AddString}, value.Text());
    }
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return ReadMessage(value, is_defined,
                         field->is_repeated() ? *reflection.AddMessage(&message, field)
                                              : *reflection.MutableMessage(&message, field));
  }
  __builtin_unreachable();
}

absl::Status ReadFields(const YamlValue& value, const IsDefined& is_defined, Message& message) {
  std::vector<std::string> known;
  for (const auto* field : WritableFields(*message.GetDescriptor())) {
    known.emplace_back(field->name());
  }
  ASSIGN_OR_RETURN(const YamlValue::Fields given, value.Map(known));
  for (const auto& [name, each] : given) {
    const FieldDescriptor* const field = message.GetDescriptor()->FindFieldByName(name);
    const auto* const oneof = field->real_containing_oneof();
    if (oneof != nullptr && message.GetReflection()->HasOneof(message, oneof)) {
      return each.Error(absl::StrCat("another field already gives the ", oneof->name()));
    }
    if (!field->is_repeated()) {
      RETURN_IF_ERROR(ReadField(each, is_defined, field, message));
      continue;
    }
    ASSIGN_OR_RETURN(const std::vector<YamlValue> items, each.List());
    for (const YamlValue& item : items) {
      RETURN_IF_ERROR(ReadField(item, is_defined, field, message));
    }
  }
  return absl::OkStatus();
}

absl::Status ReadOperand(const YamlValue& value, const IsDefined& is_defined,
                         v1::Operand& operand) {
  if (value.is_map()) {
    RETURN_IF_ERROR(ReadFields(value, is_defined, operand));
    if (!operand.has_name()) return value.Error("`name` is missing");
  } else {
    ASSIGN_OR_RETURN(const std::string text, value.Text());
    std::string_view name = text;
    if (absl::ConsumeSuffix(&name, ".T")) {
      operand.set_op(v1::OP_TRANSPOSE);
    } else if (absl::ConsumeSuffix(&name, ".H")) {
      operand.set_op(v1::OP_ADJOINT);
    }
    operand.set_name(name);
  }
  if (is_defined(operand.name())) return absl::OkStatus();
  return value.Error(
      absl::StrCat("'", operand.name(), "' is neither an input nor a result of an earlier step"));
}

absl::Status ReadMessage(const YamlValue& value, const IsDefined& is_defined, Message& message) {
  if (auto* const operand = google::protobuf::DynamicCastMessage<v1::Operand>(&message)) {
    return ReadOperand(value, is_defined, *operand);
  }
  if (auto* const number = google::protobuf::DynamicCastMessage<v1::Number>(&message)) {
    ASSIGN_OR_RETURN(const Coefficient parsed, value.Number());
    number->set_real(parsed.real());
    number->set_imag(parsed.imag());
    return absl::OkStatus();
  }
  return ReadFields(value, is_defined, message);
}

}  // namespace

absl::Status CheckName(const std::string& name, const YamlValue& place) {
  const auto is_allowed = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-'; };
  if (!name.empty() && (absl::ascii_isalpha(name[0]) || name[0] == '_') &&
      std::ranges::all_of(name, is_allowed)) {
    return absl::OkStatus();
  }
  return place.Error(
      absl::StrCat("'", name, "' is not a name; use a letter or _, then letters, digits, _ and -"));
}

std::vector<std::string> OperationNames() {
  const auto& operations = *v1::Step::descriptor()->FindOneofByName("operation");
  std::vector<std::string> names(operations.field_count());
  for (int i = 0; i < operations.field_count(); ++i) names[i] = operations.field(i)->name();
  return names;
}

std::vector<const FieldDescriptor*> WritableFields(const google::protobuf::Descriptor& message) {
  std::vector<const FieldDescriptor*> fields;
  for (int i = 0; i < message.field_count(); ++i) {
    const FieldDescriptor* const field = message.field(i);
    const bool is_other_source = &message == v1::Operand::descriptor() &&
                                 field->real_containing_oneof() != nullptr &&
                                 field->number() != v1::Operand::kNameFieldNumber;
    if (!is_other_source) fields.push_back(field);
  }
  return fields;
}

std::string ShortName(const google::protobuf::EnumValueDescriptor& value) {
  const std::string_view prefix = absl::StripSuffix(value.type()->value(0)->name(), "UNSPECIFIED");
  return absl::AsciiStrToLower(absl::StripPrefix(value.name(), prefix));
}

std::vector<std::string> ShortNames(const google::protobuf::EnumDescriptor& type) {
  std::vector<std::string> names;
  for (int i = 1; i < type.value_count(); ++i) names.push_back(ShortName(*type.value(i)));
  return names;
}

absl::StatusOr<v1::Step> ReadStep(const std::string& operation, const YamlValue& fields,
                                  const IsDefined& is_defined) {
  v1::Step step;
  RETURN_IF_ERROR(
      ReadField(fields, is_defined, v1::Step::descriptor()->FindFieldByName(operation), step));
  if (step.multiply().has_c() && !step.multiply().has_beta()) {
    return fields.Error("`c` is given without `beta`; write `beta: 1` to add c as it is");
  }
  return step;
}

}  // namespace tilewise::cli
