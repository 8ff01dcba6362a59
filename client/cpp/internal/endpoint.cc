#include "client/cpp/internal/endpoint.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/host/secrets.h"
#include "core/status_macros.h"

namespace tilewise::internal {
namespace {

std::string Variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool IsOnThisHost(const std::string& target) {
  const std::string host = target.substr(0, target.rfind(':'));
  in_addr address{};
  if (inet_pton(AF_INET, host.c_str(), &address) == 1) {
    return ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
  }
  return target.starts_with("unix:") || host == "localhost" || host == "[::1]";
}

absl::StatusOr<std::string> FindToken(Credentials& given) {
  if (given.token.empty() && given.token_file.empty()) {
    given.token = Variable("TILEWISE_TOKEN");
    given.token_file = Variable("TILEWISE_TOKEN_FILE");
  }
  if (given.token.empty()) {
    if (given.token_file.empty()) return "";
    ASSIGN_OR_RETURN(given.token, ReadSecretFile(given.token_file, "the token file"));
  }
  absl::StripAsciiWhitespace(&given.token);
  if (!given.token.empty() && std::ranges::all_of(given.token, absl::ascii_isgraph)) {
    return given.token;
  }
  return absl::InvalidArgumentError(
      "the token must be one word of printable ASCII; a client's token file holds nothing else");
}

absl::Status ReadTlsFiles(Credentials& given, Endpoint& endpoint) {
  if (given.tls_ca.empty()) given.tls_ca = Variable("TILEWISE_TLS_CA");
  if (given.tls_cert.empty()) given.tls_cert = Variable("TILEWISE_TLS_CERT");
  if (given.tls_key.empty()) given.tls_key = Variable("TILEWISE_TLS_KEY");
  endpoint.tls |= !given.tls_ca.empty() || !given.tls_cert.empty();
  if (!given.tls_ca.empty()) {
    ASSIGN_OR_RETURN(endpoint.authorities, ReadSecretFile(given.tls_ca, "the authorities' file"));
    RETURN_IF_ERROR(CheckCertificate(endpoint.authorities, given.tls_ca));
  }
  if (given.tls_cert.empty() != given.tls_key.empty()) {
    return absl::InvalidArgumentError("a client certificate and its key must be given together");
  }
  if (given.tls_cert.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(endpoint.certificate, ReadSecretFile(given.tls_cert, "the certificate"));
  RETURN_IF_ERROR(CheckCertificate(endpoint.certificate, given.tls_cert));
  ASSIGN_OR_RETURN(endpoint.key, ReadSecretFile(given.tls_key, "the key"));
  return CheckKey(endpoint.key, given.tls_key, endpoint.certificate);
}

}  // namespace

absl::StatusOr<Endpoint> ResolveEndpoint(const std::string& address, Credentials credentials) {
  Endpoint endpoint{.target = std::string(absl::StripPrefix(address, "tls://"))};
  endpoint.tls = endpoint.target != address;
  endpoint.on_this_host = IsOnThisHost(endpoint.target);
  ASSIGN_OR_RETURN(endpoint.token, FindToken(credentials));
  RETURN_IF_ERROR(ReadTlsFiles(credentials, endpoint));
  if (endpoint.token.empty() || endpoint.tls || endpoint.on_this_host || credentials.insecure ||
      Variable("TILEWISE_INSECURE") == "1") {
    return endpoint;
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "the token would travel to ", address, " in clear; use tls://", address,
      " or set TILEWISE_TLS_CA, or set TILEWISE_INSECURE=1 if the network is trusted"));
}

}  // namespace tilewise::internal
