#include "worker/runtime/gateway_link.h"

#include <mutex>

#include "core/link.h"
#include "grpcpp/create_channel.h"
#include "tilewise/internal/link.grpc.pb.h"

namespace tilewise {
namespace {

using Stub = internal::LinkService::Stub;

std::shared_ptr<grpc::Channel> Dial(const std::string& gateway) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetMaxReceiveMessageSize(kMaxLinkMessageBytes);
  return grpc::CreateCustomChannel(gateway, grpc::InsecureChannelCredentials(), arguments);
}

template <typename Outgoing, typename Incoming>
class GrpcStream final : public LinkStream<Outgoing, Incoming> {
 public:
  using Call = std::unique_ptr<grpc::ClientReaderWriter<Outgoing, Incoming>>;

  GrpcStream(const LinkAddress& address, Call (Stub::*method)(grpc::ClientContext*))
      : stub_(Dial(address.gateway)) {
    context_.AddMetadata(kLaunchTokenKey, address.token);
    context_.AddMetadata(kEpochKey, address.epoch);
    context_.AddMetadata(kRankKey, std::to_string(address.rank));
    call_ = (stub_.*method)(&context_);
  }

  bool Read(Incoming& message) override { return call_->Read(&message); }

  bool Write(const Outgoing& message) override {
    const std::lock_guard lock(writing_);
    return call_->Write(message);
  }

 private:
  Stub stub_;
  grpc::ClientContext context_;
  Call call_;
  std::mutex writing_;
};

}  // namespace

std::unique_ptr<ControlStream> OpenControlStream(const LinkAddress& address) {
  return std::make_unique<GrpcStream<internal::ControlRequest, internal::ControlResponse>>(
      address, &Stub::Control);
}

std::unique_ptr<DataStream> OpenDataStream(const LinkAddress& address) {
  return std::make_unique<GrpcStream<internal::DataRequest, internal::DataResponse>>(address,
                                                                                     &Stub::Data);
}

}  // namespace tilewise
