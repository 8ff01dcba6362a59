#include "worker/comm/nccl/transport.h"

#include <nccl.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "worker/device/cuda/stream.h"

namespace tilewise {
namespace {

absl::Status NcclStatus(const char* call, ncclResult_t code) {
  if (code == ncclSuccess) return absl::OkStatus();
  return absl::InternalError(
      absl::StrCat(call, " failed: ", ncclGetErrorString(code), "; ", ncclGetLastError(nullptr)));
}

ncclDataType_t TypeOf(ConstView reals) {
  return reals.type == ScalarType::kFloat32 ? ncclFloat32 : ncclFloat64;
}

// All operations go on one stream, in the same order on every rank, so that those of different
// NCCL communicators cannot wait for one another.
class NcclTransport final : public Transport {
 public:
  NcclTransport(CudaStream& main, Grid grid) : main_(main), grid_(grid) {}

  ~NcclTransport() override {
    main_.gpu().Select();
    // Aborting also ends the kernels that wait for a lost peer.
    const bool healthy = stream_ && Health().ok() && stream_->Synchronize().ok();
    for (ncclComm_t comm : {column_, row_, world_}) {
      if (comm != nullptr) healthy ? ncclCommDestroy(comm) : ncclCommAbort(comm);
    }
  }

  absl::Status Open(int rank, std::string_view token) {
    ASSIGN_OR_RETURN(stream_, CudaStream::Create(main_.gpu(), CudaStream::Priority::kUrgent));
    ncclUniqueId id{};
    token.copy(id.internal, sizeof(id.internal));
    RETURN_IF_ERROR(
        NcclStatus("ncclCommInitRank", ncclCommInitRank(&world_, grid_.ranks(), id, rank)));
    if (grid_.rows == 1 || grid_.cols == 1) return absl::OkStatus();
    RETURN_IF_ERROR(NcclStatus("ncclCommSplit",
                               ncclCommSplit(world_, grid_.RowOf(rank), rank, &row_, nullptr)));
    return NcclStatus("ncclCommSplit",
                      ncclCommSplit(world_, grid_.ColOf(rank), rank, &column_, nullptr));
  }

  Request Broadcast(Group group, int root, View reals) override {
    return Issue("ncclBroadcast", [&](cudaStream_t stream) {
      return ncclBroadcast(reals.data, reals.data, reals.rows, TypeOf(reals), root, Handle(group),
                           stream);
    });
  }

  Request Reduce(Group group, int root, View reals) override {
    return Issue("ncclReduce", [&](cudaStream_t stream) {
      return ncclReduce(reals.data, reals.data, reals.rows, TypeOf(reals), ncclSum, root,
                        Handle(group), stream);
    });
  }

  Request AllReduce(Group group, View reals, Reduction reduction) override {
    return Issue("ncclAllReduce", [&](cudaStream_t stream) {
      return ncclAllReduce(reals.data, reals.data, reals.rows, TypeOf(reals),
                           reduction == Reduction::kSum ? ncclSum : ncclMax, Handle(group), stream);
    });
  }

  Request Exchange(std::span<const Send> sends, std::span<const Receive> receives) override {
    return Issue("an NCCL exchange", [&](cudaStream_t stream) {
      ncclResult_t code = ncclGroupStart();
      if (code != ncclSuccess) return code;
      for (const auto& [peer, data, bytes] : sends) {
        if (code == ncclSuccess) code = ncclSend(data, bytes, ncclUint8, peer, world_, stream);
      }
      for (const auto& [peer, data, bytes] : receives) {
        if (code == ncclSuccess) code = ncclRecv(data, bytes, ncclUint8, peer, world_, stream);
      }
      const ncclResult_t launched = ncclGroupEnd();
      return code != ncclSuccess ? code : launched;
    });
  }

 private:
  class Queued final : public Request::Pending {
   public:
    explicit Queued(NcclTransport& transport)
        : transport_(transport), end_(transport.stream_->Record()) {}

    absl::Status Wait() override {
      transport_.main_.Wait(*end_);
      return transport_.Health();
    }

   private:
    NcclTransport& transport_;
    const std::unique_ptr<Event> end_;
  };

  // A group of all ranks is numbered as the world is, and shares its communicator and memory.
  ncclComm_t Handle(Group group) const {
    if (SizeOf(group, grid_) == grid_.ranks()) return world_;
    return group == Group::kRow ? row_ : column_;
  }

  template <typename Call>
  Request Issue(const char* name, Call call) {
    stream_->Wait(*main_.Record());
    if (stream_->status().ok()) stream_->Fail(NcclStatus(name, call(stream_->Use())));
    return Request(std::make_unique<Queued>(*this));
  }

  // The first error, including those that NCCL's own threads meet after a call has returned.
  absl::Status Health() {
    for (ncclComm_t comm : {world_, row_, column_}) {
      if (comm == nullptr) continue;
      ncclResult_t late = ncclSuccess;
      stream_->Fail(NcclStatus("ncclCommGetAsyncError", ncclCommGetAsyncError(comm, &late)));
      if (late != ncclInProgress) stream_->Fail(NcclStatus("an NCCL operation", late));
    }
    return stream_->status();
  }

  CudaStream& main_;
  const Grid grid_;
  std::unique_ptr<CudaStream> stream_;
  ncclComm_t world_ = nullptr;
  ncclComm_t row_ = nullptr;
  ncclComm_t column_ = nullptr;
};

}  // namespace

absl::StatusOr<std::string> NewNcclToken() {
  ncclUniqueId id;
  RETURN_IF_ERROR(NcclStatus("ncclGetUniqueId", ncclGetUniqueId(&id)));
  return std::string(id.internal, sizeof(id.internal));
}

absl::StatusOr<std::unique_ptr<Transport>> OpenNcclTransport(Device& device, Grid grid, int rank,
                                                             std::string_view token) {
  auto transport = std::make_unique<NcclTransport>(static_cast<CudaStream&>(device.stream()), grid);
  RETURN_IF_ERROR(transport->Open(rank, token));
  return transport;
}

}  // namespace tilewise
