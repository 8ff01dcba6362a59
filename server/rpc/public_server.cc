// Translates between gRPC and the gateway's methods.
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "absl/strings/str_cat.h"
#include "server/gateway.h"
#include "server/rpc/servers.h"
#include "tilewise/v1/service.grpc.pb.h"

namespace tilewise::server {
namespace {

using google::protobuf::Empty;
using grpc::ServerContext;

// Each call has a thread. Beyond this many, gRPC refuses calls with RESOURCE_EXHAUSTED.
constexpr int kMaxCalls = 1024;
// Threads that stay between calls, so that a call seldom waits for one to be made.
constexpr int kSpareThreads = 32;
// What a client may send on a stream that is not being read; a read opens the window further. Left
// to itself gRPC grants each stream 4 MiB or more, and under a memory quota it resets streams.
constexpr int kStreamWindowBytes = 256 << 10;
constexpr int kMaxFrameBytes = 4 << 20;
constexpr int kKeepaliveMs = 20'000;
constexpr int kMinClientPingMs = 500;
// Clients refuse metadata beyond 8 KiB, and a byte of a message can take three there.
constexpr size_t kMaxMessageBytes = 2000;

class RpcCall : public Call {
 public:
  explicit RpcCall(ServerContext* context) : context_(context) {}
  bool Ended() const override { return context_->IsCancelled(); }
  void Abort() override { context_->TryCancel(); }

 private:
  ServerContext* context_;
};

grpc::Status Answer(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  std::string_view message = status.message();
  if (message.size() > kMaxMessageBytes) {
    size_t end = kMaxMessageBytes;
    while (end > 0 && (message[end] & 0xC0) == 0x80) --end;  // not inside a UTF-8 character
    message = message.substr(0, end);
  }
  return {static_cast<grpc::StatusCode>(status.code()), std::string(message)};
}

template <typename Message>
grpc::Status Answer(absl::StatusOr<Message> result, Message* response) {
  if (result.ok()) *response = *std::move(result);
  return Answer(result.status());
}

template <typename Message>
auto WriterOf(grpc::ServerWriter<Message>* stream) {
  return [stream](const Message& message, bool last) {
    // The last message travels together with the status.
    return stream->Write(message,
                         last ? grpc::WriteOptions().set_last_message() : grpc::WriteOptions());
  };
}

class Service : public v1::TilewiseService::Service {
 public:
  explicit Service(Gateway& gateway) : gateway_(gateway) {}

  grpc::Status OpenSession(ServerContext*, const v1::OpenSessionRequest* request,
                           v1::Session* response) override {
    return Answer(gateway_.OpenSession(*request), response);
  }
  grpc::Status RenewSession(ServerContext*, const v1::RenewSessionRequest* request,
                            v1::Session* response) override {
    return Answer(gateway_.RenewSession(*request), response);
  }
  grpc::Status CloseSession(ServerContext*, const v1::CloseSessionRequest* request,
                            Empty*) override {
    return Answer(gateway_.CloseSession(*request));
  }

  grpc::Status CreateMatrix(ServerContext* context, const v1::CreateMatrixRequest* request,
                            v1::Matrix* response) override {
    RpcCall call(context);
    return Answer(gateway_.CreateMatrix(*request, call), response);
  }
  grpc::Status UploadTiles(ServerContext* context,
                           grpc::ServerReader<v1::UploadTilesRequest>* stream,
                           v1::UploadTilesResponse* response) override {
    RpcCall call(context);
    const auto read = [&](v1::UploadTilesRequest& request) { return stream->Read(&request); };
    return Answer(gateway_.UploadTiles(read, call), response);
  }
  grpc::Status GetMissingTiles(ServerContext*, const v1::GetMissingTilesRequest* request,
                               v1::GetMissingTilesResponse* response) override {
    return Answer(gateway_.GetMissingTiles(*request), response);
  }
  grpc::Status CommitMatrix(ServerContext* context, const v1::CommitMatrixRequest* request,
                            v1::Matrix* response) override {
    RpcCall call(context);
    return Answer(gateway_.CommitMatrix(*request, call), response);
  }
  grpc::Status DownloadTiles(ServerContext* context, const v1::DownloadTilesRequest* request,
                             grpc::ServerWriter<v1::DownloadTilesResponse>* stream) override {
    RpcCall call(context);
    return Answer(gateway_.DownloadTiles(*request, WriterOf(stream), call));
  }

  grpc::Status GetMatrix(ServerContext*, const v1::GetMatrixRequest* request,
                         v1::Matrix* response) override {
    return Answer(gateway_.GetMatrix(*request), response);
  }
  grpc::Status ListMatrices(ServerContext*, const v1::ListMatricesRequest* request,
                            v1::ListMatricesResponse* response) override {
    return Answer(gateway_.ListMatrices(*request), response);
  }
  grpc::Status PersistMatrix(ServerContext*, const v1::PersistMatrixRequest* request,
                             v1::Matrix* response) override {
    return Answer(gateway_.PersistMatrix(*request), response);
  }
  grpc::Status DeleteMatrix(ServerContext*, const v1::DeleteMatrixRequest* request,
                            Empty*) override {
    return Answer(gateway_.DeleteMatrix(*request));
  }
  grpc::Status InspectFiles(ServerContext*, const v1::InspectFilesRequest* request,
                            v1::LoadNpy* response) override {
    return Answer(gateway_.InspectFiles(*request), response);
  }

  grpc::Status Plan(ServerContext* context, const v1::PlanRequest* request,
                    v1::PlanResponse* response) override {
    RpcCall call(context);
    return Answer(gateway_.Plan(*request, call), response);
  }
  grpc::Status Submit(ServerContext* context, const v1::SubmitRequest* request,
                      v1::Job* response) override {
    RpcCall call(context);
    return Answer(gateway_.Submit(*request, call), response);
  }
  grpc::Status Run(ServerContext* context, const v1::RunRequest* request,
                   grpc::ServerWriter<v1::RunResponse>* stream) override {
    RpcCall call(context);
    return Answer(gateway_.Run(*request, WriterOf(stream), call));
  }
  grpc::Status GetJob(ServerContext*, const v1::GetJobRequest* request,
                      v1::Job* response) override {
    return Answer(gateway_.GetJob(*request), response);
  }
  grpc::Status ListJobs(ServerContext*, const v1::ListJobsRequest* request,
                        v1::ListJobsResponse* response) override {
    return Answer(gateway_.ListJobs(*request), response);
  }
  grpc::Status WaitJob(ServerContext* context, const v1::WaitJobRequest* request,
                       v1::Job* response) override {
    RpcCall call(context);
    return Answer(gateway_.WaitJob(*request, call), response);
  }
  grpc::Status CancelJob(ServerContext*, const v1::CancelJobRequest* request,
                         v1::Job* response) override {
    return Answer(gateway_.CancelJob(*request), response);
  }

  grpc::Status GetPool(ServerContext*, const v1::GetPoolRequest*, v1::Pool* response) override {
    *response = gateway_.GetPool();
    return grpc::Status::OK;
  }

 private:
  Gateway& gateway_;
};

class Server : public PublicServer {
 public:
  explicit Server(Gateway& gateway) : service_(gateway) {}
  ~Server() override {
    // Handlers get a moment to deliver their own errors before their calls are cancelled.
    if (server_)
      server_->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(200));
  }

  bool Start(const std::string& address) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port_);
    builder.RegisterService(&service_);
    builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMaxCalls));
    builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, kSpareThreads);
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kStreamWindowBytes);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, kMaxFrameBytes);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveMs);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                               kMinClientPingMs);
    server_ = builder.BuildAndStart();
    if (server_) SetServing(false);
    return server_ != nullptr;
  }

  int port() const override { return port_; }

  void SetServing(bool serving) override {
    for (const char* name : {"", v1::TilewiseService::service_full_name()}) {
      server_->GetHealthCheckService()->SetServingStatus(name, serving);
    }
  }

 private:
  Service service_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<PublicServer>> ServePublic(const std::string& address,
                                                          Gateway& gateway) {
  auto server = std::make_unique<Server>(gateway);
  if (server->Start(address)) return server;
  return absl::UnavailableError(absl::StrCat("cannot listen on ", address,
                                             ": it is in use, or this process may not bind it"));
}

}  // namespace tilewise::server
