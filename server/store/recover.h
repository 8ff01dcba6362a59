// Rebuilds a damaged catalogue from what its state directory still holds.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace tilewise::server {

// The caller has locked the folder. Removes nothing: the old catalogue moves into a folder of its
// own. Returns a report for the operator.
absl::StatusOr<std::string> RecoverStateFolder(const std::string& folder);

}  // namespace tilewise::server
