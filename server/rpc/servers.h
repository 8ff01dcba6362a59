// The gateway's two gRPC servers, behind an interface that needs no gRPC header.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/auth/server_tls.h"

namespace tilewise::server {

class Gateway;
class Supervisor;
class Users;

// Destroying a server ends its calls and waits for their handlers.
class RpcServer {
 public:
  virtual ~RpcServer() = default;
  // The bound TCP port.
  virtual int port() const = 0;
};

class PublicServer : public RpcServer {
 public:
  // What the health service answers for readiness. It starts as not serving.
  virtual void SetServing(bool serving) = 0;
};

// tilewise.v1, health and reflection. With `owner_only`, which needs an address within this host,
// other accounts get only health.
absl::StatusOr<std::unique_ptr<PublicServer>> ServePublic(const std::string& address,
                                                          const ServerTls& tls, bool owner_only,
                                                          Users& users, Gateway& gateway);

// tilewise.internal, for the ranks. Over TCP it uses TLS, with keys that come from `secret`.
absl::StatusOr<std::unique_ptr<RpcServer>> ServeLink(const std::string& address,
                                                     const std::string& secret,
                                                     Supervisor& supervisor);

}  // namespace tilewise::server
