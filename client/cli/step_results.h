// The `as` of a job file's step: which of the operation's results gets which name.
#pragma once

#include <string>
#include <vector>

#include "client/cli/yaml_value.h"

namespace tilewise::cli {

// What the operation calls its results, in order. Empty if it has at most one.
std::vector<std::string> ResultNames(const std::string& operation);

struct NamedResult {
  // The job file's name for it.
  YamlValue name;
  int position = 0;
};

// Reads a name, a list of names, or a mapping from ResultNames to names. In the first two forms, a
// name that suggests another result than the one it would get is refused.
absl::StatusOr<std::vector<NamedResult>> ReadResults(const std::string& operation,
                                                     const YamlValue& as);

}  // namespace tilewise::cli
