#include "worker/device/cpu/device.h"

#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "core/host/host_copy.h"
#include "core/status_macros.h"
#include "worker/device/array_kernels.h"
#include "worker/device/block_cache.h"
#include "worker/device/cpu/accuracy.h"
#include "worker/device/cpu/blas.h"
#include "worker/device/cpu/cyclic.h"
#include "worker/device/cpu/elements.h"
#include "worker/device/cpu/families.h"
#include "worker/device/cpu/lapack.h"
#include "worker/device/cpu/openblas.h"
#include "worker/device/factor_kernels.h"
#include "worker/device/index_kernels.h"
#include "worker/device/ledger.h"
#include "worker/device/spectral_kernels.h"
#include "worker/device/tensor_kernels.h"

namespace tilewise {
namespace {

constexpr int64_t kHugePage = int64_t{2} << 20;
// Smaller blocks come from malloc, since a process may hold only some 65,000 mappings.
constexpr int64_t kMinMappedBytes = int64_t{1} << 20;
constexpr int64_t kMaxCachedBytes = int64_t{1} << 30;
constexpr int64_t kMaxCachedPinnedBytes = int64_t{64} << 20;

// `bytes` is a whole number of pages.
std::byte* AcquirePages(int64_t bytes) {
  if (bytes < kMinMappedBytes) return static_cast<std::byte*>(std::aligned_alloc(64, bytes));
  // Huge pages need an aligned start, so map more and give both ends back.
  void* const mapping =
      mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  const int64_t lead = -reinterpret_cast<uintptr_t>(mapping) % kHugePage;
  std::byte* const data = static_cast<std::byte*>(mapping) + lead;
  if (lead > 0) munmap(mapping, lead);
  munmap(data + bytes, kHugePage - lead);
  madvise(data, bytes, MADV_HUGEPAGE);
  return data;
}

void FreePages(std::byte* data, int64_t bytes) {
  if (bytes < kMinMappedBytes) return std::free(data);
  munmap(data, bytes);
}

class CpuEvent final : public Event {
 public:
  absl::StatusOr<bool> Reached() const override { return true; }
  absl::Status Synchronize() const override { return absl::OkStatus(); }
  absl::StatusOr<double> SecondsSince(const Event& start) const override {
    return std::chrono::duration<double>(time_ - static_cast<const CpuEvent&>(start).time_).count();
  }

 private:
  const std::chrono::steady_clock::time_point time_ = std::chrono::steady_clock::now();
};

class CpuTransfers final : public TransferKernels {
 public:
  using TransferKernels::TransferKernels;

  void CopyBytes(const void* from, void* to, int64_t bytes) override {
    std::memcpy(to, from, bytes);
  }
  void CopyStrided(ConstView from, View to) override { HostCopy(Op::kNone, from, to); }
  void Memset(void* to, uint8_t value, int64_t bytes) override { std::memset(to, value, bytes); }
};

class CpuStream final : public Stream {
 public:
  explicit CpuStream(Index max_blas_size) : blas_(*this, max_blas_size) {}

  absl::Status Synchronize() override { return status(); }
  std::unique_ptr<Event> Record() override { return std::make_unique<CpuEvent>(); }
  void Wait(const Event&) override {}
  CyclicKernels& cyclic() override { return cyclic_; }
  AccuracyKernels& accuracy() override { return accuracy_; }
  LapackKernels& lapack() override { return *lapack_; }
  ArrayKernels& arrays() override { return *arrays_; }
  FactorKernels& factors() override { return *factors_; }
  IndexKernels& indexing() override { return *indexing_; }
  SpectralKernels& spectral() override { return *spectral_; }
  TensorKernels& tensor() override { return *tensor_; }

 private:
  TransferKernels& transfers() override { return transfers_; }
  ElementKernels& elements() override { return elements_; }
  BlasKernels& blas() override { return blas_; }

  CpuTransfers transfers_{*this};
  CpuElements elements_{*this};
  CpuCyclic cyclic_{*this};
  CpuBlas blas_;
  CpuAccuracy accuracy_{*this};
  const std::unique_ptr<LapackKernels> lapack_ = NewCpuLapack(*this);
  const std::unique_ptr<ArrayKernels> arrays_ = NewCpuArrays(*this);
  const std::unique_ptr<FactorKernels> factors_ = NewCpuFactors(*this);
  const std::unique_ptr<IndexKernels> indexing_ = NewCpuIndexing(*this);
  const std::unique_ptr<SpectralKernels> spectral_ = NewCpuSpectral(*this);
  const std::unique_ptr<TensorKernels> tensor_ = NewCpuTensor(*this);
};

// The CPU reaches all host memory at full speed, so there is nothing to undo.
class NoRegistration final : public BlockReleaser {
 public:
  void Release(std::byte*, int64_t) override {}
};

class CpuDevice final : public Device, private BlockReleaser {
 public:
  CpuDevice(DeviceInfo info, int64_t memory_limit, Index max_blas_size)
      : info_(std::move(info)),
        max_blas_size_(max_blas_size),
        ledger_(memory_limit),
        blocks_({AcquirePages, FreePages}, std::min(kMaxCachedBytes, memory_limit / 2)) {}

  const DeviceInfo& info() const override { return info_; }
  Stream& stream() override { return stream_; }
  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override {
    return std::make_unique<CpuStream>(max_blas_size_);
  }

  absl::StatusOr<Buffer> Allocate(int64_t bytes, Stream&) override {
    if (bytes == 0) return Buffer();
    RETURN_IF_ERROR(ledger_.Charge(bytes));
    const absl::StatusOr<std::byte*> data = blocks_.Take(bytes, ledger_.usage().free());
    if (data.ok()) return Buffer(*data, bytes, *this);
    ledger_.Refund(bytes);
    return data.status();
  }
  MemoryUsage memory() const override { return ledger_.usage(); }
  void ResetPeak() override { ledger_.ResetPeak(); }

  absl::StatusOr<Buffer> AllocatePinned(int64_t bytes) override { return pinned_.Lend(bytes); }
  void KeepPinned(int64_t bytes) override { pinned_.set_budget(bytes); }
  absl::StatusOr<Buffer> RegisterHost(void* host, int64_t bytes) override {
    return Buffer(static_cast<std::byte*>(host), bytes, registration_);
  }

 private:
  void Release(std::byte* data, int64_t bytes) override {
    blocks_.Release(data, bytes);
    ledger_.Refund(bytes);
  }

  const DeviceInfo info_;
  const Index max_blas_size_;
  CpuStream stream_{max_blas_size_};
  Ledger ledger_;
  BlockCache blocks_;
  BlockCache pinned_{{AcquirePages, FreePages}, kMaxCachedPinnedBytes};
  NoRegistration registration_;
};

}  // namespace

std::unique_ptr<Stream> NewCpuStream() {
  return std::make_unique<CpuStream>(std::numeric_limits<int32_t>::max());
}

std::string CpuLibrary() { return openblas::Describe(); }

void SetCpuThreads(int threads) { openblas::SetThreads(threads); }

std::unique_ptr<Device> OpenCpuDevice(const HostResources& host, int threads, int64_t memory_limit,
                                      Index max_blas_size) {
  return std::make_unique<CpuDevice>(DeviceInfo{.kind = "cpu",
                                                .name = host.processor,
                                                .id = "cpu",
                                                .total_bytes = host.total_bytes,
                                                .free_bytes = host.free_bytes,
                                                .threads = openblas::SetThreads(threads)},
                                     memory_limit, max_blas_size);
}

}  // namespace tilewise
