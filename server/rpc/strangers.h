// What other accounts reach on a service that is only its owner's.
#pragma once

#include <grpcpp/generic/callback_generic_service.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <memory>

#include "server/rpc/servers.h"

namespace tilewise::server {

// A gRPC server that knows nothing of the gateway. It answers health checks, and any other call
// with PERMISSION_DENIED.
class StrangersServer : private grpc::CallbackGenericService {
 public:
  // Null if gRPC refuses `tls`.
  static std::unique_ptr<StrangersServer> Start(const ServerTls& tls);
  ~StrangersServer() override;

  // Takes over the connection.
  void Accept(int connection);
  grpc::HealthCheckServiceInterface& health() { return *server_->GetHealthCheckService(); }

 private:
  StrangersServer() = default;
  grpc::ServerGenericBidiReactor* CreateReactor(grpc::GenericCallbackServerContext*) override;

  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<grpc::experimental::PassiveListener> entrance_;
};

}  // namespace tilewise::server
