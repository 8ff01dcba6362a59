// Carries the ranks' streams to their pool. It uses gRPC's callback API, so that sending to a rank
// never blocks, not even to one that has stopped.
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <unistd.h>

#include <deque>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "core/link/link.h"
#include "core/link/link_proof.h"
#include "core/status_macros.h"
#include "server/auth/listener.h"
#include "server/host/host.h"
#include "server/pool/supervisor.h"
#include "server/rpc/options.h"
#include "server/rpc/servers.h"
#include "tilewise/internal/link.grpc.pb.h"

namespace tilewise::server {
namespace {

grpc::Status ToGrpc(const absl::Status& status) {
  constexpr size_t kMaxMessageBytes = 2000;
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message().substr(0, kMaxMessageBytes))};
}

// Owns itself until gRPC is done with it; the pool may hold it for longer.
template <typename Request, typename Response>
class Stream : public grpc::ServerBidiReactor<Request, Response>, public Outlet<Response> {
 public:
  struct Listener {
    std::function<void(Request&)> on_message;
    std::function<void()> on_end;
  };
  using Attach = absl::FunctionRef<absl::StatusOr<Listener>(std::shared_ptr<Outlet<Response>>)>;

  explicit Stream(grpc::CallbackServerContext* context) : context_(context) {}

  static Stream* Open(grpc::CallbackServerContext* context, Attach attach) {
    const auto stream = std::make_shared<Stream>(context);
    stream->self_ = stream;
    if (absl::StatusOr<Listener> listener = attach(stream); listener.ok()) {
      stream->listener_ = *std::move(listener);
      stream->ReadNext();
    } else {
      stream->Close(listener.status());
    }
    return stream.get();
  }

  void Send(Response message) override {
    const MutexLock lock(mutex_);
    if (closed_) return;
    unsent_.push_back(std::move(message));
    if (unsent_.size() == 1) this->StartWrite(&unsent_.front());
  }

  void Close(const absl::Status& cause) override {
    const MutexLock lock(mutex_);
    if (std::exchange(closed_, true)) return;
    // A write may never end by itself; cancelling ends it, and `OnWriteDone` then finishes.
    unsent_.empty() ? this->Finish(ToGrpc(cause)) : context_->TryCancel();
  }

 private:
  // gRPC orders a stream's callbacks already, but with locks that TSan cannot see.
  void FollowEarlierCallbacks() { const MutexLock lock(mutex_); }

  void ReadNext() {
    const MutexLock lock(mutex_);
    if (!closed_) this->StartRead(&received_);
  }

  void OnReadDone(bool ok) override {
    FollowEarlierCallbacks();
    if (ok) {
      listener_.on_message(received_);
      received_.Clear();
      ReadNext();
    } else {
      listener_.on_end();
      Close(absl::CancelledError());
    }
  }

  void OnWriteDone(bool ok) override {
    const MutexLock lock(mutex_);
    unsent_.pop_front();
    if (!ok || closed_) {
      closed_ = true;
      unsent_.clear();
      this->Finish(grpc::Status::CANCELLED);
    } else if (!unsent_.empty()) {
      this->StartWrite(&unsent_.front());
    }
  }

  void OnDone() override {
    FollowEarlierCallbacks();
    if (const Listener listener = std::exchange(listener_, {}); listener.on_end) listener.on_end();
    const std::shared_ptr<Stream> self = std::move(self_);
  }

  grpc::CallbackServerContext* context_;
  std::shared_ptr<Stream> self_;
  Listener listener_;
  Request received_;
  Mutex mutex_;
  std::deque<Response> unsent_ ABSL_GUARDED_BY(mutex_);  // the first is being written
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

using ControlStream = Stream<internal::ControlRequest, internal::ControlResponse>;
using DataStream = Stream<internal::DataRequest, internal::DataResponse>;

struct Caller {
  std::shared_ptr<Pool> pool;
  int rank = 0;

  void Disconnected() const {
    pool->Lose(absl::StrCat("rank ", rank, " ended or closed its connection"));
  }
};

class Service : public internal::LinkService::CallbackService {
 public:
  explicit Service(Supervisor& supervisor) : supervisor_(supervisor) {}

  grpc::ServerUnaryReactor* Greet(grpc::CallbackServerContext* context,
                                  const internal::GreetRequest* request,
                                  internal::GreetResponse* response) override {
    const absl::StatusOr<internal::GreetResponse> answer = supervisor_.Greet(request->nonce());
    if (answer.ok()) *response = *answer;
    grpc::ServerUnaryReactor* const reactor = context->DefaultReactor();
    reactor->Finish(ToGrpc(answer.status()));
    return reactor;
  }

  ControlStream* Control(grpc::CallbackServerContext* context) override {
    return ControlStream::Open(
        context, [&](auto outlet) -> absl::StatusOr<ControlStream::Listener> {
          ASSIGN_OR_RETURN(const Caller caller, Identify(*context));
          RETURN_IF_ERROR(caller.pool->AttachControl(caller.rank, std::move(outlet)));
          return ControlStream::Listener{
              [caller](auto& message) { caller.pool->OnControl(caller.rank, std::move(message)); },
              [caller] { caller.Disconnected(); }};
        });
  }

  DataStream* Data(grpc::CallbackServerContext* context) override {
    return DataStream::Open(context, [&](auto outlet) -> absl::StatusOr<DataStream::Listener> {
      ASSIGN_OR_RETURN(const Caller caller, Identify(*context));
      ASSIGN_OR_RETURN(const int number, caller.pool->AttachData(caller.rank, std::move(outlet)));
      return DataStream::Listener{[caller, number](auto& message) {
                                    caller.pool->data().OnAnswer(caller.rank, number, message);
                                  },
                                  [caller] { caller.Disconnected(); }};
    });
  }

 private:
  absl::StatusOr<Caller> Identify(const grpc::CallbackServerContext& context) const {
    const auto value = [&](const char* key) -> std::string_view {
      const auto found = context.client_metadata().find(key);
      if (found == context.client_metadata().end()) return {};
      return {found->second.data(), found->second.size()};
    };
    Caller caller;
    if (!absl::SimpleAtoi(value(kRankKey), &caller.rank)) {
      return absl::UnauthenticatedError("the call has no rank");
    }
    ASSIGN_OR_RETURN(caller.pool,
                     supervisor_.Authenticate(caller.rank, value(kNonceKey), value(kProofKey)));
    return caller;
  }

  Supervisor& supervisor_;
};

struct Server : RpcServer {
  explicit Server(Supervisor& supervisor) : service(supervisor) {}
  ~Server() override {
    listener.reset();
    // The ranks get a moment to learn why their streams have ended.
    if (server) server->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(200));
  }

  int port() const override { return bound_port; }

  Service service;
  int bound_port = 0;
  std::unique_ptr<grpc::Server> server;
  // Only on a Unix socket.
  std::unique_ptr<grpc::experimental::PassiveListener> entrance;
  std::unique_ptr<Listener> listener;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> ServeLink(const std::string& address,
                                                     const std::string& secret,
                                                     Supervisor& supervisor) {
  auto link = std::make_unique<Server>(supervisor);
  grpc::ServerBuilder builder;
  if (IsUnixAddress(address)) {
    ASSIGN_OR_RETURN(link->listener, Listener::Bind(address));
    builder.experimental().AddPassiveListener(grpc::InsecureServerCredentials(), link->entrance);
  } else {
    ASSIGN_OR_RETURN(const TlsIdentity identity, DeriveTlsIdentity(secret, kLinkTlsName));
    const ServerTls tls{identity.certificate, identity.key, /*client_ca=*/identity.certificate};
    builder.AddListeningPort(address, Credentials(tls), &link->bound_port);
  }
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.RegisterService(&link->service);
  builder.SetMaxReceiveMessageSize(kMaxLinkMessageBytes);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  WaitForSilentPeers(builder);  // the supervisor counts heartbeats instead
  link->server = builder.BuildAndStart();
  if (!link->server) {
    return absl::UnavailableError(absl::StrCat("cannot listen for ranks on ", address));
  }
  if (!link->listener) return link;
  // A peer that the kernel cannot name must still prove that it knows the secret.
  link->listener->Start([entrance = link->entrance.get()](int connection, Peer peer) {
    if (peer == Peer::kStranger) {
      close(connection);
    } else {
      HandToGrpc(*entrance, connection);
    }
  });
  return link;
}

}  // namespace tilewise::server
