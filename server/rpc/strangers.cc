#include "server/rpc/strangers.h"

#include <grpcpp/impl/server_builder_option.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "server/rpc/options.h"

namespace tilewise::server {
namespace {

// Reflection adds itself to every server as a plugin.
class NoPlugins : public grpc::ServerBuilderOption {
  void UpdateArguments(grpc::ChannelArguments*) override {}
  void UpdatePlugins(std::vector<std::unique_ptr<grpc::ServerBuilderPlugin>>* plugins) override {
    plugins->clear();
  }
};

class Refusal : public grpc::ServerGenericBidiReactor {
 public:
  Refusal() {
    Finish({grpc::StatusCode::PERMISSION_DENIED,
            absl::StrCat("this service is only for the account that started it, uid ", geteuid(),
                         ", and the kernel does not show this connection to be from that account; "
                         "to let others in, start the service with --token-file")});
  }

 private:
  void OnDone() override { delete this; }
};

}  // namespace

std::unique_ptr<StrangersServer> StrangersServer::Start(const ServerTls& tls) {
  std::unique_ptr<StrangersServer> strangers(new StrangersServer);
  grpc::ServerBuilder builder;
  builder.SetOption(std::make_unique<NoPlugins>());
  builder.experimental().AddPassiveListener(Credentials(tls), strangers->entrance_);
  builder.RegisterCallbackGenericService(strangers.get());
  strangers->server_ = builder.BuildAndStart();
  return strangers->server_ ? std::move(strangers) : nullptr;
}

StrangersServer::~StrangersServer() {
  if (server_) server_->Shutdown(std::chrono::system_clock::now());
}

void StrangersServer::Accept(int connection) { HandToGrpc(*entrance_, connection); }

grpc::ServerGenericBidiReactor* StrangersServer::CreateReactor(
    grpc::GenericCallbackServerContext*) {
  return new Refusal;
}

}  // namespace tilewise::server
