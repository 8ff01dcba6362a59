// Who may see jobs and names on the live page: nobody who could not ask the service for them.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "server/auth/users.h"
#include "server/monitor/http_server.h"

namespace tilewise::server {

// What the service asks of its own callers.
struct ServiceAccess {
  std::string address;
  bool owner_only = false;
  bool tokens = false;
  bool tls = false;
  bool client_certificates = false;
};

// The user whose work the request may see. UNAUTHENTICATED if the right token would help, and
// PERMISSION_DENIED if none would, or if it would not be safe to send one.
absl::StatusOr<User*> AdmitViewer(const HttpRequest& request, const ServiceAccess& service,
                                  Users& users);

}  // namespace tilewise::server
