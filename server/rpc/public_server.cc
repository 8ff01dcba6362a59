// Translates between gRPC and the gateway's methods.
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/support/server_interceptor.h>
#include <unistd.h>

#include <csignal>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "core/errors/cause.h"
#include "core/status_macros.h"
#include "server/auth/listener.h"
#include "server/calls/batches.h"
#include "server/calls/downloads.h"
#include "server/calls/jobs.h"
#include "server/calls/names.h"
#include "server/calls/pool.h"
#include "server/calls/run.h"
#include "server/calls/sessions.h"
#include "server/calls/submission.h"
#include "server/calls/uploads.h"
#include "server/files/upload_files.h"
#include "server/gateway.h"
#include "server/host/host.h"
#include "server/rpc/local_server.h"
#include "server/rpc/options.h"
#include "server/rpc/servers.h"
#include "server/rpc/strangers.h"
#include "tilewise/v1/batch.grpc.pb.h"
#include "tilewise/v1/local.grpc.pb.h"
#include "tilewise/v1/service.grpc.pb.h"

namespace tilewise::server {
namespace {

using google::protobuf::Empty;
using grpc::ServerContext;

// Each call has a thread. Those beyond the limit on calls refuse, or serve essential calls.
constexpr int kMaxThreads = Users::kMaxCalls + 256;
// Threads that stay between calls, so that a call seldom waits for one to be made.
constexpr int kSpareThreads = 32;
// What a client may send on a stream that is not being read; a read opens the window further. Left
// to itself gRPC grants each stream 4 MiB or more, and under a memory quota it resets streams.
constexpr int kStreamWindowBytes = 256 << 10;
constexpr int kMaxFrameBytes = 4 << 20;
// A client's host that acknowledges no bytes for this long has gone.
constexpr int kKeepaliveMs = 20'000;
// A client that answers no ping may only be suspended, so it gets as long as a default lease.
constexpr int kPingTimeoutMs = 60'000;
constexpr int kMinClientPingMs = 500;
// Clients refuse metadata beyond 8 KiB, and a byte of a message can take three there.
constexpr size_t kMaxMessageBytes = 2000;

class RpcCall : public UserCall {
 public:
  RpcCall(ServerContext* context, User& user) : context_(context), user_(user) {}
  User& user() const override { return user_; }
  bool Ended() const override { return context_->IsCancelled(); }
  void Abort() override { context_->TryCancel(); }

 private:
  ServerContext* context_;
  User& user_;
};

std::string_view Authorization(const grpc::ServerContextBase& context) {
  const auto found = context.client_metadata().find("authorization");
  if (found == context.client_metadata().end()) return {};
  return {found->second.data(), found->second.size()};
}

// gRPC's reflection service has no handler of ours, so this asks it for a token.
class ReflectionGuard : public grpc::experimental::ServerInterceptorFactoryInterface {
 public:
  explicit ReflectionGuard(Users& users) : users_(users) {}

  grpc::experimental::Interceptor* CreateServerInterceptor(
      grpc::experimental::ServerRpcInfo* info) override {
    const bool guarded = info->method() != nullptr &&
                         std::string_view(info->method()).starts_with("/grpc.reflection.");
    return guarded ? new Check(users_, *info->server_context()) : nullptr;
  }

 private:
  struct Check : grpc::experimental::Interceptor {
    Check(Users& users, grpc::ServerContextBase& context) : users(users), context(context) {}

    void Intercept(grpc::experimental::InterceptorBatchMethods* methods) override {
      if (methods->QueryInterceptionHookPoint(
              grpc::experimental::InterceptionHookPoints::POST_RECV_INITIAL_METADATA) &&
          !users.Authenticate(Authorization(context)).ok()) {
        context.TryCancel();
      }
      methods->Proceed();
    }

    Users& users;
    grpc::ServerContextBase& context;
  };

  Users& users_;
};

// The details hold the cause, which `Handle` moves to the metadata.
grpc::Status Answer(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  std::string_view message = status.message();
  if (message.size() > kMaxMessageBytes) {
    size_t end = kMaxMessageBytes;
    while (end > 0 && (message[end] & 0xC0) == 0x80) --end;  // not inside a UTF-8 character
    message = message.substr(0, end);
  }
  const int cause = static_cast<int>(CauseOf(status));
  return {static_cast<grpc::StatusCode>(status.code()), std::string(message),
          cause == 0 ? "" : absl::StrCat(cause)};
}

grpc::Status Answer(const absl::Status& status, Empty*) { return Answer(status); }

template <typename Message>
grpc::Status Answer(absl::StatusOr<Message> result, Message* response) {
  if (result.ok()) *response = std::move(*result);
  return Answer(result.status());
}

auto WriterOf(auto* stream) {
  return [stream](const auto& message, bool last) {
    // The last message travels together with the status.
    return stream->Write(message,
                         last ? grpc::WriteOptions().set_last_message() : grpc::WriteOptions());
  };
}

grpc::Status Handle(Users& users, ServerContext* context,
                    absl::FunctionRef<grpc::Status(UserCall&)> serve, bool essential = false) {
  const absl::StatusOr<User*> user = users.Authenticate(Authorization(*context));
  const absl::Status admitted = user.ok() ? users.BeginCall(**user, essential) : user.status();
  if (!admitted.ok()) return Answer(admitted);
  const absl::Cleanup end = [&] { users.EndCall(**user); };
  RpcCall call(context, **user);
  const grpc::Status answer = serve(call);
  if (!answer.error_details().empty()) {
    context->AddTrailingMetadata(std::string(kCauseMetadata), answer.error_details());
  }
  return {answer.error_code(), answer.error_message()};
}

class BatchService : public v1::BatchService::Service {
 public:
  BatchService(Users& users, Gateway& gateway) : users_(users), gateway_(gateway) {}

  grpc::Status RunBatches(
      ServerContext* context,
      grpc::ServerReaderWriter<v1::RunBatchesResponse, v1::RunBatchesRequest>* stream) override {
    return Handle(users_, context, [&](UserCall& call) {
      for (v1::RunBatchesRequest request; stream->Read(&request); request = {}) {
        const absl::Status allowed = users_.ContinueCall(call.user(), Authorization(*context));
        if (!allowed.ok()) return Answer(allowed);
        const absl::StatusOr<v1::RunBatchesResponse> response =
            RunBatch(gateway_, std::move(request), call);
        if (!response.ok() || !stream->Write(*response)) return Answer(response.status());
      }
      return grpc::Status::OK;
    });
  }

 private:
  Users& users_;
  Gateway& gateway_;
};

class Service : public v1::TilewiseService::Service {
 public:
  Service(Users& users, Gateway& gateway) : users_(users), gateway_(gateway) {
    // The generated handlers of these two would copy every tile.
    MarkMethodStreamed(IndexOf("UploadTiles"),
                       new grpc::internal::ClientStreamingHandler<Service, internal::SharedUpload,
                                                                  v1::UploadTilesResponse>(
                           &Service::Upload, this));
    MarkMethodStreamed(IndexOf("DownloadTiles"),
                       new grpc::internal::SplitServerStreamingHandler<v1::DownloadTilesRequest,
                                                                       internal::SharedDownload>(
                           std::bind_front(&Service::Download, this)));
  }

  grpc::Status OpenSession(ServerContext* context, const v1::OpenSessionRequest* request,
                           v1::Session* response) override {
    return Unary(context, server::OpenSession, request, response);
  }
  grpc::Status RenewSession(ServerContext* context, const v1::RenewSessionRequest* request,
                            v1::Session* response) override {
    return Unary(context, server::RenewSession, request, response, kEssential);
  }
  grpc::Status CloseSession(ServerContext* context, const v1::CloseSessionRequest* request,
                            Empty* response) override {
    return Unary(context, server::CloseSession, request, response, kEssential);
  }

  grpc::Status CreateMatrix(ServerContext* context, const v1::CreateMatrixRequest* request,
                            v1::Matrix* response) override {
    return Unary(context, server::CreateMatrix, request, response);
  }
  grpc::Status GetMissingTiles(ServerContext* context, const v1::GetMissingTilesRequest* request,
                               v1::GetMissingTilesResponse* response) override {
    return Unary(context, server::GetMissingTiles, request, response);
  }
  grpc::Status CommitMatrix(ServerContext* context, const v1::CommitMatrixRequest* request,
                            v1::Matrix* response) override {
    return Unary(context, server::CommitMatrix, request, response);
  }
  grpc::Status UploadFiles(ServerContext* context,
                           grpc::ServerReader<v1::UploadFilesRequest>* stream,
                           v1::UploadFilesResponse* response) override {
    const auto read = [&](v1::UploadFilesRequest& request) { return stream->Read(&request); };
    return Handle(users_, context, [&](UserCall& call) {
      return Answer(server::UploadFiles(gateway_, read, call), response);
    });
  }

  grpc::Status GetMatrix(ServerContext* context, const v1::GetMatrixRequest* request,
                         v1::Matrix* response) override {
    return Unary(context, server::GetMatrix, request, response);
  }
  grpc::Status ListMatrices(ServerContext* context, const v1::ListMatricesRequest* request,
                            v1::ListMatricesResponse* response) override {
    return Unary(context, server::ListMatrices, request, response);
  }
  grpc::Status PersistMatrix(ServerContext* context, const v1::PersistMatrixRequest* request,
                             v1::Matrix* response) override {
    return Unary(context, server::PersistMatrix, request, response);
  }
  grpc::Status DeleteMatrix(ServerContext* context, const v1::DeleteMatrixRequest* request,
                            Empty* response) override {
    return Unary(context, server::DeleteMatrix, request, response);
  }
  grpc::Status InspectFiles(ServerContext* context, const v1::InspectFilesRequest* request,
                            v1::LoadNpy* response) override {
    return Unary(context, server::InspectFiles, request, response);
  }

  grpc::Status Plan(ServerContext* context, const v1::PlanRequest* request,
                    v1::PlanResponse* response) override {
    return Unary(context, server::Plan, request, response);
  }
  grpc::Status Submit(ServerContext* context, const v1::SubmitRequest* request,
                      v1::Job* response) override {
    return Unary(context, server::Submit, request, response);
  }
  grpc::Status Run(ServerContext* context, const v1::RunRequest* request,
                   grpc::ServerWriter<v1::RunResponse>* stream) override {
    return Handle(users_, context, [&](UserCall& call) {
      return Answer(server::Run(gateway_, *request, WriterOf(stream), call));
    });
  }
  grpc::Status GetJob(ServerContext* context, const v1::GetJobRequest* request,
                      v1::Job* response) override {
    return Unary(context, server::GetJob, request, response);
  }
  grpc::Status ListJobs(ServerContext* context, const v1::ListJobsRequest* request,
                        v1::ListJobsResponse* response) override {
    return Unary(context, server::ListJobs, request, response);
  }
  grpc::Status WaitJob(ServerContext* context, const v1::WaitJobRequest* request,
                       v1::Job* response) override {
    return Unary(context, server::WaitJob, request, response);
  }
  grpc::Status CancelJob(ServerContext* context, const v1::CancelJobRequest* request,
                         v1::Job* response) override {
    return Unary(context, server::CancelJob, request, response, kEssential);
  }
  grpc::Status GetTrace(ServerContext* context, const v1::GetTraceRequest* request,
                        v1::Trace* response) override {
    return Unary(context, server::GetTrace, request, response);
  }

  grpc::Status GetPool(ServerContext* context, const v1::GetPoolRequest* request,
                       v1::Pool* response) override {
    return Unary(context, server::GetPool, request, response);
  }
  grpc::Status StopService(ServerContext* context, const v1::StopServiceRequest*, Empty*) override {
    const auto stop = [&](UserCall& call) {
      const absl::Status allowed = users_.CheckOperator(call.user());
      if (allowed.ok()) kill(getpid(), SIGTERM);
      return Answer(allowed);
    };
    return Handle(users_, context, stop, kEssential);
  }

 private:
  // Calls that keep a lease or give something back pass the limits, so a refusal loses nothing.
  static constexpr bool kEssential = true;

  static int IndexOf(std::string_view method) {
    return v1::DownloadTilesRequest::descriptor()
        ->file()
        ->service(0)
        ->FindMethodByName(method)
        ->index();
  }

  grpc::Status Upload(ServerContext* context, grpc::ServerReader<internal::SharedUpload>* stream,
                      v1::UploadTilesResponse* response) {
    const auto read = [&](internal::SharedUpload& request) { return stream->Read(&request); };
    return Handle(users_, context, [&](UserCall& call) {
      return Answer(server::UploadTiles(gateway_, read, call), response);
    });
  }

  grpc::Status Download(
      ServerContext* context,
      grpc::ServerSplitStreamer<v1::DownloadTilesRequest, internal::SharedDownload>* stream) {
    return Handle(users_, context, [&](UserCall& call) {
      v1::DownloadTilesRequest request;
      if (!stream->Read(&request))
        return Answer(absl::InvalidArgumentError("the request is missing or malformed"));
      return Answer(server::DownloadTiles(gateway_, request, WriterOf(stream), call));
    });
  }

  template <typename Method, typename Request, typename Response>
  grpc::Status Unary(ServerContext* context, Method method, const Request* request,
                     Response* response, bool essential = false) {
    const auto serve = [&](UserCall& call) {
      return Answer(method(gateway_, *request, call), response);
    };
    return Handle(users_, context, serve, essential);
  }

  Users& users_;
  Gateway& gateway_;
};

class LocalService : public v1::LocalService::Service {
 public:
  // Without its socket, a service still has gRPC.
  LocalService(Users& users, Gateway& gateway)
      : users_(users), server_(LocalServer::Start(users, gateway)) {}

  grpc::Status GetLocalSocket(ServerContext* context, const v1::GetLocalSocketRequest*,
                              v1::LocalSocket* response) override {
    if (const auto user = users_.Authenticate(Authorization(*context)); !user.ok()) {
      return Answer(user.status());
    }
    if (server_.ok()) *response = (*server_)->description();
    return Answer(server_.status());
  }

 private:
  Users& users_;
  const absl::StatusOr<std::unique_ptr<LocalServer>> server_;
};

class Server : public PublicServer {
 public:
  Server(Users& users, Gateway& gateway)
      : users_(users), service_(users, gateway), batches_(users, gateway), local_(users, gateway) {}
  ~Server() override {
    listener_.reset();
    // Handlers get a moment to deliver their own errors before their calls are cancelled.
    if (server_)
      server_->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(200));
  }

  absl::Status Start(const std::string& address, const ServerTls& tls, bool owner_only) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    if (owner_only || IsUnixAddress(address)) {
      ASSIGN_OR_RETURN(listener_, Listener::Bind(address));
      port_ = listener_->port();
      builder.experimental().AddPassiveListener(Credentials(tls), entrance_);
    } else {
      builder.AddListeningPort(address, Credentials(tls), &port_);
    }
    std::vector<std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>> guards;
    guards.push_back(std::make_unique<ReflectionGuard>(users_));
    builder.experimental().SetInterceptorCreators(std::move(guards));
    builder.RegisterService(&service_);
    builder.RegisterService(&batches_);
    builder.RegisterService(&local_);
    builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMaxThreads));
    builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, kSpareThreads);
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kStreamWindowBytes);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, kMaxFrameBytes);
    if (IsLocalAddress(address)) {
      WaitForSilentPeers(builder);  // the kernel closes a dead client's connections
    } else {
      builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
      builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveMs);
      builder.AddChannelArgument("grpc.http2.ping_timeout_ms", kPingTimeoutMs);
    }
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                               kMinClientPingMs);
    server_ = builder.BuildAndStart();
    if (owner_only) strangers_ = StrangersServer::Start(tls);
    if (!server_ || (owner_only && !strangers_)) {
      return absl::UnavailableError(absl::StrCat(
          "cannot listen on ", address, ": it is in use, or this process may not bind it"));
    }
    SetServing(false);
    SetHealth("liveness", true);
    if (listener_) listener_->Start(std::bind_front(&Server::Accept, this));
    return absl::OkStatus();
  }

  int port() const override { return port_; }

  void SetServing(bool serving) override {
    if (std::exchange(serving_, serving) == serving) return;
    for (const char* name : {"", "readiness", v1::TilewiseService::service_full_name()}) {
      SetHealth(name, serving);
    }
  }

 private:
  void SetHealth(const char* name, bool serving) {
    server_->GetHealthCheckService()->SetServingStatus(name, serving);
    if (strangers_) strangers_->health().SetServingStatus(name, serving);
  }

  // The account is checked once for each connection, so a call pays nothing for it.
  void Accept(int connection, Peer peer) {
    if (strangers_ && peer != Peer::kOwner) return strangers_->Accept(connection);
    HandToGrpc(*entrance_, connection);
  }

  Users& users_;
  Service service_;
  BatchService batches_;
  LocalService local_;
  bool serving_ = true;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<StrangersServer> strangers_;  // null if all who connect reach `server_`
  // Null where gRPC accepts the connections itself.
  std::unique_ptr<grpc::experimental::PassiveListener> entrance_;
  std::unique_ptr<Listener> listener_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<PublicServer>> ServePublic(const std::string& address,
                                                          const ServerTls& tls, bool owner_only,
                                                          Users& users, Gateway& gateway) {
  auto server = std::make_unique<Server>(users, gateway);
  RETURN_IF_ERROR(server->Start(address, tls, owner_only));
  return server;
}

}  // namespace tilewise::server
