// Where a service is, and what to show it.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/cpp/options.h"

namespace tilewise::internal {

struct Endpoint {
  std::string target;  // as gRPC takes it
  bool on_this_host = false;
  std::string token;
  bool tls = false;
  // PEM text.
  std::string authorities;
  std::string certificate;
  std::string key;
};

// Fills in from the environment what `credentials` leaves empty, and reads the files.
absl::StatusOr<Endpoint> ResolveEndpoint(const std::string& address, Credentials credentials);

}  // namespace tilewise::internal
