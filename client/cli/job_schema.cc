// `tilewise schema`: the JSON Schema of job files.
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/jobs.h"
#include "client/cli/step_results.h"
#include "client/cli/step_syntax.h"

namespace tilewise::cli {
namespace {

using google::protobuf::FieldDescriptor;
using Json = nlohmann::ordered_json;

// All that does not come from the descriptors.
constexpr char kFrame[] = R"json({
  "$schema": "https://json-schema.org/draft/2020-12/schema",
  "title": "Tilewise job",
  "type": "object",
  "required": ["steps", "outputs"],
  "additionalProperties": false,
  "properties": {
    "$schema": {"type": "string"},
    "precision": {"$ref": "#/$defs/precision"},
    "inputs": {
      "type": "object",
      "propertyNames": {"$ref": "#/$defs/name"},
      "additionalProperties": {
        "description": "A file, a glob or folder of row shards, - or @name",
        "type": ["string", "object"],
        "required": ["from"],
        "additionalProperties": false,
        "properties": {
          "from": {"type": "string"},
          "type": {"enum": ["float32", "float64", "complex64", "complex128"]},
          "separator": {"type": "string"},
          "decimal": {"enum": [".", ","]},
          "skip_rows": {"type": "integer", "minimum": 0},
          "columns": {"$ref": "#/$defs/columns"},
          "exclude": {"$ref": "#/$defs/columns"},
          "missing": {"enum": ["error", "nan"]}
        }
      }
    },
    "steps": {"type": "array", "minItems": 1, "items": {"$ref": "#/$defs/step"}},
    "outputs": {
      "type": "object",
      "propertyNames": {"$ref": "#/$defs/name"},
      "additionalProperties": {
        "description": "A file, - or @name",
        "type": ["string", "object"],
        "required": ["to"],
        "additionalProperties": false,
        "properties": {
          "to": {"type": "string"},
          "ttl": {"type": "string"},
          "vector": {"type": "boolean"}
        }
      }
    }
  },
  "$defs": {
    "name": {"type": "string"},
    "columns": {
      "description": "Names of columns, or positions from 0",
      "type": ["array", "string", "integer"],
      "items": {"type": ["string", "integer"]}
    },
    "precision": {
      "description": "The arithmetic of large products, or the bits that they keep",
      "anyOf": [
        {"enum": ["auto", "native", "emulated", "tf32"]},
        {"type": "integer", "minimum": 1, "maximum": 128}
      ]
    },
    "step": {
      "description": "One operation, and names for its results",
      "type": "object",
      "additionalProperties": false,
      "if": {"required": ["as", "precision"]},
      "then": {"minProperties": 3, "maxProperties": 3},
      "else": {
        "if": {"anyOf": [{"required": ["as"]}, {"required": ["precision"]}]},
        "then": {"minProperties": 2, "maxProperties": 2},
        "else": {"minProperties": 1, "maxProperties": 1}
      },
      "properties": {
        "precision": {"$ref": "#/$defs/precision"},
        "as": {
          "anyOf": [
            {"$ref": "#/$defs/name"},
            {"type": "array", "items": {"$ref": "#/$defs/name"}},
            {"type": "object", "additionalProperties": {"$ref": "#/$defs/name"}}
          ]
        }
      }
    },
    "Number": {"description": "Such as 2, -1e-3 or 1+2j", "type": ["number", "string"]}
  }
})json";

Json Reference(std::string_view name) { return {{"$ref", absl::StrCat("#/$defs/", name)}}; }

Json SchemaOf(const FieldDescriptor& field, Json& definitions);

void Define(const google::protobuf::Descriptor& message, Json& definitions) {
  const std::string name(message.name());
  if (definitions.contains(name)) return;
  definitions[name] = nullptr;
  Json schema = {{"type", "object"}, {"additionalProperties", false}};
  for (const FieldDescriptor* field : WritableFields(message)) {
    const Json one = SchemaOf(*field, definitions);
    schema["properties"][std::string(field->name())] =
        field->is_repeated() ? Json{{"type", "array"}, {"items", one}} : one;
  }
  if (&message == v1::Operand::descriptor()) {
    schema["type"] = Json::array({"string", "object"});
    schema["pattern"] = absl::StrCat("^", kNamePattern, "(\\.[TH])?$");
    schema["required"] = Json::array({"name"});
  }
  definitions[name] = schema;
}

Json SchemaOf(const FieldDescriptor& field, Json& definitions) {
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
    case FieldDescriptor::CPPTYPE_INT64:
    case FieldDescriptor::CPPTYPE_UINT32:
    case FieldDescriptor::CPPTYPE_UINT64:
      return {{"type", "integer"}};
    case FieldDescriptor::CPPTYPE_DOUBLE:
    case FieldDescriptor::CPPTYPE_FLOAT:
      return {{"type", "number"}};
    case FieldDescriptor::CPPTYPE_BOOL:
      return {{"type", "boolean"}};
    case FieldDescriptor::CPPTYPE_STRING:
      return {{"type", "string"}};
    case FieldDescriptor::CPPTYPE_ENUM:
      definitions[std::string(field.enum_type()->name())]["enum"] = ShortNames(*field.enum_type());
      return Reference(field.enum_type()->name());
    case FieldDescriptor::CPPTYPE_MESSAGE:
      Define(*field.message_type(), definitions);
      return Reference(field.message_type()->name());
  }
  __builtin_unreachable();
}

absl::Status PrintSchema(const Arguments& /*arguments*/) {
  Json schema = Json::parse(kFrame);
  Json& definitions = schema["$defs"];
  definitions["name"]["pattern"] = absl::StrCat("^", kNamePattern, "$");
  for (const std::string& name : OperationNames()) {
    const Json operation = SchemaOf(*v1::Step::descriptor()->FindFieldByName(name), definitions);
    definitions["step"]["properties"][name] = operation;
    const std::vector<std::string> results = ResultNames(name);
    if (results.empty()) continue;
    Json& as = definitions["step"]["dependentSchemas"][name]["properties"]["as"];
    as["propertyNames"]["enum"] = results;
  }
  definitions["Multiply"]["dependentRequired"]["c"] = Json::array({"beta"});
  absl::PrintF("%s\n", schema.dump(2));
  return absl::OkStatus();
}

}  // namespace

Command SchemaCommand() {
  return {"schema", "Print the JSON Schema of job files", {}, PrintSchema};
}

}  // namespace tilewise::cli
