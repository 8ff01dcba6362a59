// The folder whose files the service may read and write. No path, `..` or link leads outside it,
// even while the folder changes, and only regular files are opened. Thread-safe.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "tilewise/v1/files.pb.h"

namespace tilewise {

// Reads the headers of the .npy files that `pattern`, a path or glob relative to `root`, names.
// FAILED_PRECONDITION if `root` is empty, which means that the service has no data root.
absl::StatusOr<v1::LoadNpy> InspectNpyFiles(const std::string& root, std::string_view pattern);

}  // namespace tilewise
