#include "client/cli/json_output.h"

#include "absl/strings/str_format.h"
#include "client/cli/step_syntax.h"
#include "google/protobuf/json/json.h"
#include "google/protobuf/timestamp.pb.h"

namespace tilewise::cli {
namespace {

using google::protobuf::FieldDescriptor;

void Simplify(const FieldDescriptor* field, const google::protobuf::Descriptor* type, Json& json) {
  if (json.is_array()) {
    for (Json& item : json) Simplify(field, type, item);
  } else if (json.is_object()) {
    for (int i = 0; i < type->field_count(); ++i) {
      const FieldDescriptor* const inner = type->field(i);
      Simplify(inner, inner->message_type(), json[std::string(inner->name())]);
    }
    for (const auto& [pair, rows, cols] :
         {std::tuple{"grid", "grid_rows", "grid_cols"}, {"shape", "rows", "cols"}}) {
      if (!json.contains(rows)) continue;
      json[pair] = Json::array({json[rows], json[cols]});
      json.erase(rows);
      json.erase(cols);
    }
  } else if (json.is_string()) {
    const std::string text = json;
    if (field->enum_type() != nullptr) {
      json = ShortName(*field->enum_type()->FindValueByName(text));
    } else if (type == google::protobuf::Timestamp::descriptor()) {
      json = text.substr(0, text.find_first_of(".Z")) + "Z";
    } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_INT64 ||
               field->cpp_type() == FieldDescriptor::CPPTYPE_UINT64) {
      json = Json::parse(text);
    }
  }
}

}  // namespace

Json MessageJson(const google::protobuf::Message& message) {
  google::protobuf::json::PrintOptions options;
  options.always_print_fields_with_no_presence = options.preserve_proto_field_names = true;
  std::string text;
  const absl::Status status = google::protobuf::json::MessageToJsonString(message, &text, options);
  if (!status.ok()) return {{"error", std::string(status.message())}};
  Json json = Json::parse(text);
  Simplify(nullptr, message.GetDescriptor(), json);
  return json;
}

void PrintJson(const Json& value) {
  absl::PrintF("%s\n", value.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace));
}

}  // namespace tilewise::cli
