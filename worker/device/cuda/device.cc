#include "worker/device/cuda/device.h"

#include <nvtx3/nvToolsExt.h>

#include <fstream>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/status_macros.h"
#include "worker/device/block_cache.h"
#include "worker/device/cuda/stream.h"
#include "worker/device/cuda/vendor.h"
#include "worker/device/ledger.h"

namespace tilewise {
namespace {

// Unpinning waits for every kernel on the GPU, so the cache is generous.
constexpr int64_t kMaxCachedPinnedBytes = int64_t{2} << 30;

absl::StatusOr<int> ChooseGpu(int local_rank) {
  int count = 0;
  cudaError_t code = cudaGetDeviceCount(&count);
  if (code == cudaSuccess) code = count > 0 ? cudaSetDevice(local_rank % count) : cudaErrorNoDevice;
  if (code == cudaSuccess) return local_rank % count;
  return absl::UnavailableError(absl::StrCat(
      kVendor.runtime, " is not available: ", cudaGetErrorString(code), DriverProblem()));
}

// The module's name, and its version if the system shows one.
std::string KernelModule() {
  std::string name(kVendor.kernel_module);
  std::string version;
  std::ifstream("/sys/module/" + name + "/version") >> version;
  return version.empty() ? name : absl::StrCat(name, " ", version);
}

class Registrations final : public BlockReleaser {
 public:
  explicit Registrations(const Gpu& gpu) : gpu_(gpu) {}

  void Release(std::byte* data, int64_t) override {
    gpu_.Select();
    CudaStatus("cudaHostUnregister", cudaHostUnregister(data)).IgnoreError();
  }

 private:
  const Gpu& gpu_;
};

BlockCache::Source PinnedSource(const Gpu& gpu) {
  return {.acquire =
              [&gpu](int64_t bytes) {
                gpu.Select();
                void* data = nullptr;
                const bool ok = CudaStatus("cudaMallocHost", cudaMallocHost(&data, bytes)).ok();
                return ok ? static_cast<std::byte*>(data) : nullptr;
              },
          .free =
              [&gpu](std::byte* data, int64_t) {
                gpu.Select();
                CudaStatus("cudaFreeHost", cudaFreeHost(data)).IgnoreError();
              }};
}

class CudaDevice final : public Device, private BlockReleaser {
 public:
  CudaDevice(DeviceInfo info, int ordinal, int64_t memory_limit)
      : info_(std::move(info)), gpu_(ordinal), ledger_(memory_limit) {}

  absl::Status Open(int ordinal) {
    ASSIGN_OR_RETURN(stream_, CudaStream::Create(gpu_, CudaStream::Priority::kNormal));
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, ordinal};
    cudaMemPool_t pool = nullptr;
    RETURN_IF_ERROR(CudaStatus("cudaMemPoolCreate", cudaMemPoolCreate(&pool, &properties)));
    pool_.reset(pool);
    // By default the pool returns its memory at every synchronization, and may make one stream wait
    // for another in order to reuse a block.
    uint64_t keep = memory().limit;
    int wait_to_reuse = 0;
    RETURN_IF_ERROR(
        CudaStatus("cudaMemPoolSetAttribute",
                   cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep)));
    RETURN_IF_ERROR(CudaStatus(
        "cudaMemPoolSetAttribute",
        cudaMemPoolSetAttribute(pool, cudaMemPoolReuseAllowInternalDependencies, &wait_to_reuse)));
    return WarmUp();
  }

  const DeviceInfo& info() const override { return info_; }
  Stream& stream() override { return *stream_; }
  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override {
    return CudaStream::Create(gpu_, CudaStream::Priority::kUrgent);
  }

  absl::StatusOr<Buffer> Allocate(int64_t bytes, Stream& first_user) override {
    if (bytes == 0) return Buffer();
    RETURN_IF_ERROR(ledger_.Charge(bytes));
    const absl::StatusOr<void*> data = TakeFromPool(bytes, static_cast<CudaStream&>(first_user));
    if (data.ok()) return Buffer(static_cast<std::byte*>(*data), bytes, *this);
    ledger_.Refund(bytes);
    return data.status();
  }
  MemoryUsage memory() const override { return ledger_.usage(); }
  void ResetPeak() override { ledger_.ResetPeak(); }

  absl::StatusOr<Buffer> AllocatePinned(int64_t bytes) override { return pinned_.Lend(bytes); }
  void KeepPinned(int64_t bytes) override { pinned_.set_budget(bytes); }
  absl::StatusOr<Buffer> RegisterHost(void* host, int64_t bytes) override {
    if (bytes == 0) return Buffer();
    gpu_.Select();
    RETURN_IF_ERROR(
        CudaStatus("cudaHostRegister", cudaHostRegister(host, bytes, cudaHostRegisterDefault)));
    return Buffer(static_cast<std::byte*>(host), bytes, registrations_);
  }

  void PushRange(const char* name) override { nvtxRangePushA(name); }
  void PopRange() override { nvtxRangePop(); }

 private:
  // Loads BLAS and our kernels now, so that a card that cannot run them fails at start-up.
  absl::Status WarmUp() {
    constexpr Index kOrder = 8;
    ASSIGN_OR_RETURN(void* const data,
                     TakeFromPool(2 * kOrder * kOrder * sizeof(double), *stream_));
    const View both = View::Packed(data, ScalarType::kFloat64, {kOrder, 2 * kOrder});
    const View a = both.Cols(0, kOrder);
    stream_->Fill(1, a);
    stream_->Gemm(Op::kNone, Op::kNone, 1, a, a, 0, both.Cols(kOrder, kOrder));
    ReturnToPool(data);
    return stream_->Synchronize();
  }

  absl::StatusOr<void*> TakeFromPool(int64_t bytes, const CudaStream& user) {
    void* data = nullptr;
    cudaError_t code = cudaMallocFromPoolAsync(&data, bytes, pool_.get(), user.Use());
    if (code == cudaErrorMemoryAllocation) {
      // Blocks that are free by our count may still be in use on the main stream.
      cudaGetLastError();
      cudaStreamSynchronize(stream_->Use());
      cudaMemPoolTrimTo(pool_.get(), 0);
      code = cudaMallocFromPoolAsync(&data, bytes, pool_.get(), user.Use());
    }
    absl::Status status = CudaStatus("cudaMallocFromPoolAsync", code);
    if (status.ok()) return data;
    if (code != cudaErrorMemoryAllocation) return status;
    size_t free = 0;
    size_t total = 0;
    cudaMemGetInfo(&free, &total);
    return absl::ResourceExhaustedError(absl::StrFormat(
        "%d bytes are needed but only %d are free on %s; another program may be using the card",
        bytes, free, info_.kind));
  }

  void ReturnToPool(void* data) {
    stream_->Check("cudaFreeAsync", cudaFreeAsync(data, stream_->Use()));
  }

  void Release(std::byte* data, int64_t bytes) override {
    ReturnToPool(data);
    ledger_.Refund(bytes);
  }

  const DeviceInfo info_;
  Gpu gpu_;
  Ledger ledger_;
  Registrations registrations_{gpu_};
  BlockCache pinned_{PinnedSource(gpu_), kMaxCachedPinnedBytes};
  Owned<cudaMemPool_t, cudaMemPoolDestroy> pool_;
  // Last, so that its work ends before the memory goes.
  std::unique_ptr<CudaStream> stream_;
};

}  // namespace

absl::StatusOr<DeviceInfo> DescribeCudaDevice(int local_rank) {
  ASSIGN_OR_RETURN(const int ordinal, ChooseGpu(local_rank));
  cudaDeviceProp card{};
  RETURN_IF_ERROR(CudaStatus("cudaGetDeviceProperties", cudaGetDeviceProperties(&card, ordinal)));
  size_t free = 0;
  size_t total = 0;
  RETURN_IF_ERROR(CudaStatus("cudaMemGetInfo", cudaMemGetInfo(&free, &total)));
  DeviceInfo info{
      .kind = absl::StrCat(kVendor.kind, ":", ordinal),
      .name = card.name,
      .total_bytes = static_cast<int64_t>(total),
      .free_bytes = static_cast<int64_t>(free),
      .profile = {.lanes = Index{card.multiProcessorCount} * card.maxThreadsPerMultiProcessor,
                  .own_memory = true},
      .driver = KernelModule()};
  RETURN_IF_ERROR(AddVendorDetails(card, info));
  for (const uint8_t byte : card.uuid.bytes) absl::StrAppendFormat(&info.id, "%02x", byte);
  return info;
}

absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice(int local_rank, int64_t memory_limit) {
  ASSIGN_OR_RETURN(const int ordinal, ChooseGpu(local_rank));
  ASSIGN_OR_RETURN(DeviceInfo info, DescribeCudaDevice(local_rank));
  auto device = std::make_unique<CudaDevice>(std::move(info), ordinal, memory_limit);
  RETURN_IF_ERROR(device->Open(ordinal));
  return device;
}

}  // namespace tilewise
