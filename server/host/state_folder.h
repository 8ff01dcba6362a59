// Where a service keeps its state directory, and its claim on it. A lock lasts as long as the
// process.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace tilewise::server {

// Makes the folder if need be, locks it and, if it is this account's alone, closes it to others.
// UNAVAILABLE if another process has it, on any host.
absl::Status LockStateFolder(const std::string& folder);

// The same for the folder of a service that was given none, which is returned. Its name comes from
// the checked `--listen` address or, for port 0, also from `address_file` or the working folder.
absl::StatusOr<std::string> LockDefaultStateFolder(const std::string& listen,
                                                   const std::string& address_file);

}  // namespace tilewise::server
