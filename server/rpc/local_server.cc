#include "server/rpc/local_server.h"

#include <optional>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "core/errors/cause.h"
#include "core/host/secrets.h"
#include "core/status_macros.h"
#include "server/calls/batches.h"
#include "server/calls/downloads.h"
#include "server/calls/uploads.h"
#include "server/host/host.h"
#include "server/transfer/client_memory.h"

namespace tilewise::server {
namespace {

// Bounds the shared memory. Further clients use gRPC.
constexpr size_t kMaxConnections = 256;

class SocketCall : public UserCall {
 public:
  SocketCall(const MessageSocket& socket, User& user) : socket_(socket), user_(user) {}
  User& user() const override { return user_; }
  bool Ended() const override { return socket_.Ended(); }
  void Abort() override { socket_.Shut(); }

 private:
  const MessageSocket& socket_;
  User& user_;
};

// Serves the calls of one connection.
class Conversation {
 public:
  Conversation(const MessageSocket& socket, const std::string& key, Users& users, Gateway& gateway)
      : socket_(socket), key_(key), users_(users), gateway_(gateway) {}

  void Serve() {
    absl::Status status;
    while (status.ok()) status = ServeCall();
    v1::LocalAnswer answer;
    answer.set_code(status.raw_code());
    answer.set_message(status.message());
    answer.set_cause(static_cast<int>(CauseOf(status)));
    socket_.Write(answer.SerializeAsString());
  }

 private:
  template <typename Message>
  absl::StatusOr<Message> Read() {
    std::string bytes;
    if (!socket_.Read(bytes)) {
      return socket_.Ended()
                 ? CallEnded()
                 : absl::ResourceExhaustedError(absl::StrCat(
                       "a message may have ", MessageSocket::kMaxMessageBytes, " bytes"));
    }
    Message message;
    if (message.ParseFromString(bytes)) return message;
    return absl::InvalidArgumentError(absl::StrCat("a ", message.GetTypeName(), " is malformed"));
  }

  // Success is an empty `LocalAnswer`.
  absl::Status Acknowledge(int descriptor = -1) {
    return socket_.Write("", descriptor) ? absl::OkStatus() : CallEnded();
  }

  absl::Status ServeCall() {
    ASSIGN_OR_RETURN(const v1::LocalCall request, Read<v1::LocalCall>());
    if (!EqualInConstantTime(request.key(), key_)) {
      return absl::UnauthenticatedError("the key is not the one that GetLocalSocket gives");
    }
    ASSIGN_OR_RETURN(User* const user, users_.Authenticate(request.authorization()));
    RETURN_IF_ERROR(users_.BeginCall(*user, /*essential=*/false));
    const absl::Cleanup end = [&] { users_.EndCall(*user); };
    SocketCall call(socket_, *user);
    switch (request.call_case()) {
      case v1::LocalCall::kOpenMemory:
        return OpenMemory();
      case v1::LocalCall::kUpload:
        return Transfer(UploadFromMemory, request.upload(), call);
      case v1::LocalCall::kDownload:
        return Transfer(DownloadToMemory, request.download(), call);
      case v1::LocalCall::kRunBatches:
        return RunBatches(request.authorization(), call);
      case v1::LocalCall::CALL_NOT_SET:
        break;
    }
    return absl::UnimplementedError("the message names no call that this service knows");
  }

  absl::Status OpenMemory() {
    if (memory_) return absl::FailedPreconditionError("the connection has its memory already");
    ASSIGN_OR_RETURN(const std::shared_ptr<SharedMemory> made,
                     SharedMemory::Create(ClientMemory::kBytes));
    memory_.emplace(made, gateway_.transfer_slots());
    return Acknowledge(made->descriptor());
  }

  template <typename Method, typename Request>
  absl::Status Transfer(Method method, const Request& request, UserCall& call) {
    if (!memory_) return absl::FailedPreconditionError("a transfer needs `open_memory` first");
    const auto next = [&]() -> absl::StatusOr<v1::LocalTile> {
      RETURN_IF_ERROR(Acknowledge());
      return Read<v1::LocalTile>();
    };
    RETURN_IF_ERROR(method(gateway_, request, *memory_, next, call));
    return Acknowledge();
  }

  absl::Status RunBatches(const std::string& authorization, UserCall& call) {
    for (v1::LocalAnswer answer; socket_.Write(answer.SerializeAsString());) {
      ASSIGN_OR_RETURN(v1::RunBatchesRequest request, Read<v1::RunBatchesRequest>());
      RETURN_IF_ERROR(users_.ContinueCall(call.user(), authorization));
      ASSIGN_OR_RETURN(const v1::RunBatchesResponse response,
                       RunBatch(gateway_, std::move(request), call));
      answer.set_response(response.SerializeAsString());
    }
    return CallEnded();
  }

  const MessageSocket& socket_;
  const std::string& key_;
  Users& users_;
  Gateway& gateway_;
  std::optional<ClientMemory> memory_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<LocalServer>> LocalServer::Start(Users& users, Gateway& gateway) {
  std::unique_ptr<LocalServer> server(new LocalServer(users, gateway));
  server->description_.set_id(NewSecret().substr(0, 32));
  server->description_.set_key(NewSecret());
  ASSIGN_OR_RETURN(
      server->listener_,
      Listener::Bind(absl::StrCat(kAbstractScheme, kLocalSocketPrefix, server->description_.id())));
  server->listener_->Start(std::bind_front(&LocalServer::Accept, server.get()));
  return server;
}

LocalServer::~LocalServer() {
  listener_.reset();
  for (const Connection& connection : connections_) {
    if (const auto socket = connection.socket.lock()) socket->Shut();
  }
  connections_.clear();
}

void LocalServer::Accept(int connection, Peer peer) {
  auto socket = std::make_shared<const MessageSocket>(connection);
  std::erase_if(connections_, [](const Connection& each) { return each.socket.expired(); });
  if (peer != Peer::kOwner || connections_.size() >= kMaxConnections) return;
  const auto serve = [this](const std::shared_ptr<const MessageSocket>& own) {
    Conversation(*own, description_.key(), users_, gateway_).Serve();
  };
  connections_.push_back({socket, std::jthread(serve, socket)});
}

}  // namespace tilewise::server
