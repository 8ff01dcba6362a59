// How a job file writes the service's operations. Their descriptors drive both the reader and the
// schema, so a new operation needs no code here.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/yaml_value.h"
#include "tilewise/v1/job.pb.h"

namespace tilewise::cli {

// Names of inputs and results.
inline constexpr char kNamePattern[] = "[A-Za-z_][A-Za-z0-9_-]*";
absl::Status CheckName(const std::string& name, const YamlValue& place);

std::vector<std::string> OperationNames();
// The fields that a job file may set.
std::vector<const google::protobuf::FieldDescriptor*> WritableFields(
    const google::protobuf::Descriptor& message);
// SIDE_LEFT is "left".
std::string ShortName(const google::protobuf::EnumValueDescriptor& value);
// The unspecified value is left out.
std::vector<std::string> ShortNames(const google::protobuf::EnumDescriptor& type);

using IsDefined = std::function<bool(const std::string& name)>;
// Each operand's `name` is left as the job file's own name for it.
absl::StatusOr<v1::Step> ReadStep(const std::string& operation, const YamlValue& fields,
                                  const IsDefined& is_defined);

}  // namespace tilewise::cli
