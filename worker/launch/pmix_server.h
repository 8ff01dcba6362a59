// Makes this process the PMIx server from which the ranks of one host learn, in MPI_Init, who they
// are and how to reach one another. It listens on loopback only, and takes no tools.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace tilewise {

// Entries of the form NAME=VALUE.
using Variables = std::vector<std::string>;

// Serves on threads of its own until the process ends, so call it once. `folder` is for the ranks'
// files. Returns what each rank needs in its environment.
absl::StatusOr<std::vector<Variables>> StartPmixServer(int ranks, const std::string& folder);

}  // namespace tilewise
