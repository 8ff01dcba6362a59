#include "server/monitor/page_access.h"

#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/status_macros.h"
#include "server/auth/peer.h"
#include "server/host/host.h"

namespace tilewise::server {
namespace {

bool IsLoopback(std::string_view ip) {
  ip = absl::StripPrefix(ip, "::ffff:");
  return ip == "::1" || (ip.starts_with("127.") && IsLocalAddress(absl::StrCat(ip, ":0")));
}

// Any site can point a name of its own at loopback, and its scripts then count as the page's. The
// Host header still has that name.
bool NamesLoopback(std::string_view host) {
  const std::string_view name = host.substr(0, host.find(':'));
  return name == "localhost" || IsLoopback(name) || host == "[::1]" || host.starts_with("[::1]:");
}

absl::Status CheckConnection(const HttpRequest& request, const ServiceAccess& service) {
  const bool on_this_host = IsLoopback(request.local_ip) && IsLoopback(request.remote_ip);
  const bool credentials = service.tokens || service.client_certificates;
  // A firewall may be all that guards a service without credentials, and may leave this port open.
  const bool remote_viewers = credentials && service.tls && !IsLocalAddress(service.address);
  if (!on_this_host && !remote_viewers) {
    return absl::PermissionDeniedError(
        "this service shows jobs and names only on its own host; open the page as localhost, "
        "through an SSH tunnel or a forwarded port if need be");
  }
  if (credentials && request.encrypted) return absl::OkStatus();
  if (service.client_certificates || !on_this_host) {
    return absl::PermissionDeniedError(
        "this service shows jobs and names only over TLS; open this address with https://");
  }
  if (NamesLoopback(request.host)) return absl::OkStatus();
  return absl::PermissionDeniedError(
      "jobs and names are not shown under this host name; open the page as localhost");
}

}  // namespace

absl::StatusOr<User*> AdmitViewer(const HttpRequest& request, const ServiceAccess& service,
                                  Users& users) {
  RETURN_IF_ERROR(CheckConnection(request, service));
  // The rights on a Unix socket's file may keep every other account out.
  const bool owner_only = service.owner_only || (!service.tokens && IsUnixAddress(service.address));
  if (owner_only && PeerUid(request.socket) != geteuid()) {
    return absl::PermissionDeniedError(
        "this service shows jobs and names only to the account that started it; to let others in, "
        "start it with --token-file");
  }
  // Opening the page is not a failed call.
  if (service.tokens && request.authorization.empty()) {
    return absl::UnauthenticatedError("this service needs a token");
  }
  return users.Authenticate(request.authorization);
}

}  // namespace tilewise::server
