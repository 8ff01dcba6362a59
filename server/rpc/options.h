// Settings and steps that the gateway's gRPC servers share.
#pragma once

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>
#include <unistd.h>

#include <limits>
#include <memory>

#include "server/rpc/servers.h"

namespace tilewise::server {

inline std::shared_ptr<grpc::ServerCredentials> Credentials(const ServerTls& tls) {
  if (tls.certificate.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(
      tls.client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                            : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = tls.client_ca;
  options.pem_key_cert_pairs.push_back({tls.key, tls.certificate});
  return grpc::SslServerCredentials(options);
}

// Lets either end of a connection be suspended for any time. Without keepalive, gRPC also drops its
// time limits on pings, on settings and on unacknowledged bytes.
inline void WaitForSilentPeers(grpc::ServerBuilder& builder) {
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, std::numeric_limits<int>::max());
}

// Gives an accepted connection to the server behind `entrance`, or closes it.
inline void HandToGrpc(grpc::experimental::PassiveListener& entrance, int connection) {
  if (!entrance.AcceptConnectedFd(connection).ok()) close(connection);
}

}  // namespace tilewise::server
