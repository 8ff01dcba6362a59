#include "worker/runtime/gateway_link.h"

#include <mutex>
#include <thread>

#include "absl/strings/str_cat.h"
#include "core/link.h"
#include "core/link_proof.h"
#include "grpcpp/create_channel.h"
#include "tilewise/internal/link.grpc.pb.h"

namespace tilewise {
namespace {

using Stub = internal::LinkService::Stub;

constexpr int kKeepaliveMs = 10'000;
constexpr auto kRetryPause = std::chrono::milliseconds(100);

std::shared_ptr<grpc::Channel> Dial(const std::string& gateway) {
  grpc::ChannelArguments arguments;
  // A gateway's host can vanish without closing its connections.
  if (!gateway.starts_with("unix:")) {
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveMs);
    arguments.SetInt("grpc.http2.ping_timeout_ms", kKeepaliveMs);
    arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  }
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetMaxReceiveMessageSize(kMaxLinkMessageBytes);
  return grpc::CreateCustomChannel(gateway, grpc::InsecureChannelCredentials(), arguments);
}

// A connection to a gateway that has proved itself.
absl::StatusOr<std::unique_ptr<Stub>> Greet(LinkAddress& address, const std::string& nonce) {
  const std::string gateway = "the gateway at " + address.gateway;
  const auto deadline = std::chrono::system_clock::now() + address.patience;
  internal::GreetRequest request;
  request.set_nonce(nonce);
  internal::GreetResponse response;
  std::unique_ptr<Stub> stub;
  while (true) {
    // A new channel looks the name up again at once, where an old one would back off.
    stub = std::make_unique<Stub>(Dial(address.gateway));
    grpc::ClientContext context;
    context.set_deadline(deadline);
    const grpc::Status status = stub->Greet(&context, request, &response);
    if (status.ok()) break;
    if (!address.pool.empty() || status.error_code() != grpc::StatusCode::UNAVAILABLE ||
        std::chrono::system_clock::now() + 2 * kRetryPause > deadline) {
      return absl::UnavailableError(
          absl::StrCat("cannot join ", gateway, ": ", status.error_message()));
    }
    std::this_thread::sleep_for(kRetryPause);
  }
  if (!EqualInConstantTime(response.proof(),
                           GatewayProof(address.secret, response.challenge(), nonce))) {
    return absl::UnauthenticatedError(gateway + " does not have this rank's link secret");
  }
  if (address.pool.empty()) address.pool = response.challenge();
  if (address.pool == response.challenge()) return stub;
  return absl::AbortedError(gateway + " has given up this rank's pool");
}

template <typename Outgoing, typename Incoming>
class GrpcStream final : public LinkStream<Outgoing, Incoming> {
 public:
  using Call = std::unique_ptr<grpc::ClientReaderWriter<Outgoing, Incoming>>;

  absl::Status Open(LinkAddress& address, Call (Stub::*method)(grpc::ClientContext*)) {
    const std::string nonce = NewSecret();
    ASSIGN_OR_RETURN(stub_, Greet(address, nonce));
    context_.AddMetadata(kRankKey, std::to_string(address.rank));
    context_.AddMetadata(kNonceKey, nonce);
    context_.AddMetadata(kProofKey, RankProof(address.secret, address.pool, nonce, address.rank));
    call_ = (*stub_.*method)(&context_);
    return absl::OkStatus();
  }

  bool Read(Incoming& message) override { return call_->Read(&message); }

  bool Write(const Outgoing& message) override {
    const std::lock_guard lock(writing_);
    return !finished_ && call_->Write(message);
  }

  absl::Status Finish() override {
    const std::lock_guard lock(writing_);
    finished_ = true;
    const grpc::Status status = call_->Finish();
    return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
  }

 private:
  std::unique_ptr<Stub> stub_;
  grpc::ClientContext context_;
  Call call_;
  std::mutex writing_;
  bool finished_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ControlStream>> OpenControlStream(LinkAddress& address) {
  auto stream = std::make_unique<GrpcStream<internal::ControlRequest, internal::ControlResponse>>();
  RETURN_IF_ERROR(stream->Open(address, &Stub::Control));
  return stream;
}

absl::StatusOr<std::unique_ptr<DataStream>> OpenDataStream(LinkAddress address) {
  auto stream = std::make_unique<GrpcStream<internal::DataRequest, internal::DataResponse>>();
  RETURN_IF_ERROR(stream->Open(address, &Stub::Data));
  return stream;
}

}  // namespace tilewise
