#include "worker/comm/nccl/transport.h"

#include <nccl.h>

#include <mutex>
#include <thread>
#include <utility>
#include <vector>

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
    if (!stream_) return;
    if (!AsyncError().ok() || !stream_->Synchronize().ok()) Abort();
    main_.gpu().Select();
    for (ncclComm_t comm : {column_, row_, world_}) {
      if (comm != nullptr && !aborted_) ncclCommDestroy(comm);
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

  // Includes the errors that NCCL's own threads meet after a call has returned.
  absl::Status AsyncError() override {
    const std::lock_guard lock(mutex_);
    for (ncclComm_t comm : {world_, row_, column_}) {
      if (comm == nullptr || aborted_) continue;
      ncclResult_t late = ncclSuccess;
      stream_->Fail(NcclStatus("ncclCommGetAsyncError", ncclCommGetAsyncError(comm, &late)));
      if (late != ncclInProgress) stream_->Fail(NcclStatus("an NCCL operation", late));
    }
    return stream_->status();
  }

  void Abort() override {
    const std::lock_guard lock(mutex_);
    if (std::exchange(aborted_, true)) return;
    stream_->Fail(absl::AbortedError("NCCL was stopped"));
    // NCCL would free what a call in progress is using, so `Issue` does it when that returns.
    if (!calling_) AbortCommunicators();
  }

  std::string Version() const override {
    int code = 0;
    ncclGetVersion(&code);
    return absl::StrCat(code / 10000, ".", code / 100 % 100, ".", code % 100);
  }

 private:
  class Queued final : public Request::Pending {
   public:
    explicit Queued(NcclTransport& transport)
        : transport_(transport), end_(transport.stream_->Record()) {}

    absl::Status Wait() override {
      transport_.main_.Wait(*end_);
      return transport_.AsyncError();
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
    std::unique_lock lock(mutex_);
    if (stream_->status().ok()) {
      calling_ = true;
      lock.unlock();
      stream_->Fail(NcclStatus(name, call(stream_->Use())));
      lock.lock();
      calling_ = false;
      if (aborted_) AbortCommunicators();
    }
    if (aborted_) return Request(stream_->status());
    return Request(std::make_unique<Queued>(*this));
  }

  void AbortCommunicators() {
    // Each call waits for the GPU, where a kernel of another communicator may be stuck.
    std::vector<std::jthread> aborts;
    for (ncclComm_t comm : {column_, row_, world_}) {
      if (comm == nullptr) continue;
      aborts.emplace_back([this, comm] {
        main_.gpu().Select();
        ncclCommAbort(comm);
      });
    }
  }

  CudaStream& main_;
  const Grid grid_;
  std::unique_ptr<CudaStream> stream_;
  ncclComm_t world_ = nullptr;
  ncclComm_t row_ = nullptr;
  ncclComm_t column_ = nullptr;
  std::mutex mutex_;
  bool calling_ = false;
  bool aborted_ = false;  // the communicators must then not be used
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
