#include "worker/runtime/gateway_link.h"

#include <limits>
#include <mutex>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/link/link.h"
#include "core/link/link_proof.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "tilewise/internal/link.grpc.pb.h"

namespace tilewise {
namespace {

using Stub = internal::LinkService::Stub;

constexpr int kLongestMs = std::numeric_limits<int>::max() - 1;  // one more would mean "off"
constexpr int kMaxUnacknowledgedMs = 15'000;
constexpr auto kWatchPeriod = std::chrono::seconds(5);
constexpr auto kRetryPause = std::chrono::milliseconds(100);

bool OverTcp(const LinkAddress& address) { return !address.gateway.starts_with("unix-abstract:"); }

// The connection has no keepalive, so it outlasts any time for which either end is suspended.
absl::StatusOr<std::unique_ptr<Stub>> Dial(const LinkAddress& address,
                                           grpc::ChannelArguments arguments = {}) {
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetMaxReceiveMessageSize(kMaxLinkMessageBytes);
  // Despite its name, this is how long connecting may take.
  if (!address.pool.empty()) arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kLongestMs);
  std::shared_ptr<grpc::ChannelCredentials> credentials = grpc::InsecureChannelCredentials();
  if (OverTcp(address)) {
    ASSIGN_OR_RETURN(const TlsIdentity identity, DeriveTlsIdentity(address.secret, kLinkTlsName));
    credentials = grpc::SslCredentials({identity.certificate, identity.key, identity.certificate});
    arguments.SetSslTargetNameOverride(kLinkTlsName);
  }
  return std::make_unique<Stub>(grpc::CreateCustomChannel(address.gateway, credentials, arguments));
}

// gRPC tells a refused certificate from an absent server only in its text.
bool IsWrongCertificate(const grpc::Status& status) {
  return absl::StrContains(status.error_message(), "certificate verify failed") ||
         absl::StrContains(status.error_message(), "CERTIFICATE_VERIFY_FAILED");
}

// A connection to a gateway that has proved itself.
absl::StatusOr<std::unique_ptr<Stub>> Greet(LinkAddress& address, const std::string& nonce) {
  const std::string gateway = "the gateway at " + address.gateway;
  absl::Status impostor =
      absl::UnauthenticatedError(gateway + " does not have this rank's link secret");
  const auto deadline = std::chrono::system_clock::now() + address.patience;
  internal::GreetRequest request;
  request.set_nonce(nonce);
  internal::GreetResponse response;
  std::unique_ptr<Stub> stub;
  while (true) {
    // A new channel looks the name up again at once, where an old one would back off.
    ASSIGN_OR_RETURN(stub, Dial(address));
    grpc::ClientContext context;
    // A rank that has its pool leaves the timing to the gateway, which knows when it was suspended.
    if (address.pool.empty()) context.set_deadline(deadline);
    const grpc::Status status = stub->Greet(&context, request, &response);
    if (status.ok()) break;
    if (IsWrongCertificate(status)) return impostor;
    if (!address.pool.empty() || status.error_code() != grpc::StatusCode::UNAVAILABLE ||
        std::chrono::system_clock::now() + 2 * kRetryPause > deadline) {
      return absl::UnavailableError(
          absl::StrCat("cannot join ", gateway, ": ", status.error_message()));
    }
    std::this_thread::sleep_for(kRetryPause);
  }
  if (!EqualInConstantTime(response.proof(),
                           GatewayProof(address.secret, response.challenge(), nonce))) {
    return impostor;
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

absl::Status WatchGatewayHost(const LinkAddress& address) {
  if (!OverTcp(address)) return absl::OkStatus();
  // A suspended gateway answers no ping, but its kernel still acknowledges a small request. These
  // settings send no pings, and make gRPC set TCP_USER_TIMEOUT for bytes that go unacknowledged.
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kLongestMs);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kMaxUnacknowledgedMs);
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt("grpc.http2.ping_timeout_ms", kLongestMs);
  arguments.SetInt("grpc.http2.settings_timeout", kLongestMs);
  ASSIGN_OR_RETURN(const std::unique_ptr<Stub> stub, Dial(address, arguments));
  while (true) {
    grpc::ClientContext context;
    internal::GreetResponse ignored;
    const grpc::Status status = stub->Greet(&context, {}, &ignored);
    // Also after a failure: if the gateway is only stopping, the control stream then ends first.
    std::this_thread::sleep_for(kWatchPeriod);
    if (status.ok()) continue;
    return absl::UnavailableError(
        absl::StrCat("lost the gateway at ", address.gateway, ": ", status.error_message()));
  }
}

}  // namespace tilewise
