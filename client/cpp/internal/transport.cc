#include "client/cpp/internal/transport.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <functional>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "core/errors/cause.h"

namespace tilewise::internal {
namespace {

// A method of another service comes with its whole path.
std::string PathOf(std::string_view method) {
  return absl::StrCat(method.starts_with('/') ? "" : "/tilewise.v1.TilewiseService/", method);
}

std::shared_ptr<grpc::ChannelCredentials> CredentialsFor(const Endpoint& endpoint) {
  if (!endpoint.tls) return grpc::InsecureChannelCredentials();
  return grpc::SslCredentials({endpoint.authorities, endpoint.key, endpoint.certificate});
}

grpc::ChannelArguments ChannelSettings(const Endpoint& endpoint) {
  grpc::ChannelArguments arguments;
  // A proxy would take the token off the host.
  if (endpoint.on_this_host) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Channels to one address would otherwise share one connection.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // The first timeout is for a host that acknowledges no bytes. The second is for a gateway that
  // answers no ping, and is longer because the answer may queue behind tiles.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 10'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 20'000);
  arguments.SetInt("grpc.http2.ping_timeout_ms", 30'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // Transfers resume by themselves, and gRPC's retries would hold on to every message.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 8 << 20);
  // The description of a job with thousands of steps passes the default of 4 MiB.
  arguments.SetMaxReceiveMessageSize(256 << 20);
  return arguments;
}

grpc::ByteBuffer ToBuffer(const absl::Cord& message) {
  using Owner = std::shared_ptr<const absl::Cord>;
  const Owner owner = std::make_shared<const absl::Cord>(message);
  std::vector<grpc::Slice> slices;
  for (const std::string_view chunk : owner->Chunks()) {
    slices.emplace_back(
        const_cast<char*>(chunk.data()), chunk.size(),
        [](void* share) { delete static_cast<Owner*>(share); }, new Owner(owner));
  }
  return {slices.data(), slices.size()};
}

absl::Cord ToCord(const grpc::ByteBuffer& buffer) {
  const auto slices = std::make_shared<std::vector<grpc::Slice>>();
  absl::Cord message;
  if (!buffer.Dump(slices.get()).ok()) return message;  // it holds no message
  for (const grpc::Slice& slice : *slices) {
    const std::string_view chunk(reinterpret_cast<const char*>(slice.begin()), slice.size());
    message.Append(absl::MakeCordFromExternal(chunk, [slices] {}));
  }
  return message;
}

// What every kind of call needs: a context that a stop request cancels, and a queue to wait on.
class CallScope {
 public:
  CallScope(const Endpoint& endpoint, const CallOptions& options)
      : address_(endpoint.target),
        stop_(options.stop),
        on_stop_(stop_, [this] { context_.TryCancel(); }) {
    if (!endpoint.token.empty()) context_.AddMetadata("authorization", "Bearer " + endpoint.token);
    if (options.timeout != absl::InfiniteDuration()) {
      context_.set_deadline(absl::ToChronoTime(absl::Now() + options.timeout));
    }
  }

  grpc::ClientContext* context() { return &context_; }
  grpc::CompletionQueue* queue() { return &queue_; }

  // Waits for the one operation in flight.
  bool Await() {
    void* tag = nullptr;
    bool ok = false;
    return queue_.Next(&tag, &ok) && ok;
  }

  absl::Status Convert(const grpc::Status& status) const {
    if (status.ok()) return absl::OkStatus();
    if (stop_.stop_requested()) return absl::CancelledError("the session was stopped or closed");
    // This is how gRPC ends the calls that reach a server while it shuts down.
    if (status.error_code() == grpc::CANCELLED && status.error_message() == "CANCELLED") {
      return absl::UnavailableError(absl::StrCat(address_, " is stopping"));
    }
    absl::Status converted = StatusOf(status.error_code(), status.error_message(), SentCause());
    if (!absl::IsUnavailable(converted)) return converted;
    return absl::UnavailableError(absl::StrCat(address_, " is unavailable: ", converted.message()));
  }

 private:
  int SentCause() const {
    const auto& metadata = context_.GetServerTrailingMetadata();
    const auto found = metadata.find({kCauseMetadata.data(), kCauseMetadata.size()});
    int cause = 0;
    const bool sent = found != metadata.end() &&
                      absl::SimpleAtoi({found->second.data(), found->second.size()}, &cause);
    return sent ? cause : 0;
  }

  const std::string& address_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::stop_token stop_;
  std::stop_callback<std::function<void()>> on_stop_;
};

class GrpcStream final : public Stream {
 public:
  GrpcStream(grpc::GenericStub& stub, const std::string& path, const Endpoint& endpoint,
             const CallOptions& options)
      : scope_(endpoint, options) {
    // The headers leave with the first message, so starting the call has no event of its own.
    scope_.context()->set_initial_metadata_corked(true);
    call_ = stub.PrepareCall(scope_.context(), path, scope_.queue());
    call_->StartCall(this);
  }

  ~GrpcStream() override {
    if (finished_) return;
    scope_.context()->TryCancel();
    Finish().IgnoreError();
  }

  bool Write(const absl::Cord& message) override {
    call_->Write(ToBuffer(message), this);
    return scope_.Await();
  }

  void WriteLast(const absl::Cord& message) override {
    call_->WriteLast(ToBuffer(message), grpc::WriteOptions(), this);
    scope_.Await();
  }

  void EndWrites() override {
    call_->WritesDone(this);
    scope_.Await();
  }

  std::optional<absl::Cord> Read() override {
    if (drained_) return std::nullopt;
    grpc::ByteBuffer buffer;
    call_->Read(&buffer, this);
    drained_ = !scope_.Await();
    return drained_ ? std::nullopt : std::optional(ToCord(buffer));
  }

  absl::Status Finish() override {
    while (Read()) {
    }
    grpc::Status status;
    call_->Finish(&status, this);
    scope_.Await();
    finished_ = true;
    return scope_.Convert(status);
  }

 private:
  CallScope scope_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call_;
  bool drained_ = false;
  bool finished_ = false;
};

class GrpcTransport final : public Transport {
 public:
  GrpcTransport(Endpoint endpoint, int connections) : endpoint_(std::move(endpoint)) {
    stubs_.reserve(connections);
    for (int i = 0; i < connections; ++i) {
      stubs_.emplace_back(grpc::CreateCustomChannel(endpoint_.target, CredentialsFor(endpoint_),
                                                    ChannelSettings(endpoint_)));
    }
  }

  absl::StatusOr<absl::Cord> Call(std::string_view method, const absl::Cord& request,
                                  const CallOptions& options) override {
    const std::string path = PathOf(method);
    CallScope scope(endpoint_, options);
    const auto call = stubs_[options.connection].PrepareUnaryCall(scope.context(), path,
                                                                  ToBuffer(request), scope.queue());
    grpc::ByteBuffer response;
    grpc::Status status;
    call->StartCall();
    call->Finish(&response, &status, this);
    scope.Await();
    if (!status.ok()) return scope.Convert(status);
    return ToCord(response);
  }

  std::unique_ptr<Stream> Open(std::string_view method, const CallOptions& options) override {
    return std::make_unique<GrpcStream>(stubs_[options.connection], PathOf(method), endpoint_,
                                        options);
  }

 private:
  Endpoint endpoint_;
  std::vector<grpc::GenericStub> stubs_;
};

}  // namespace

std::unique_ptr<Transport> Transport::Create(const Endpoint& endpoint, int connections) {
  return std::make_unique<GrpcTransport>(endpoint, connections);
}

}  // namespace tilewise::internal
