#include "worker/device/sycl/device.h"

#include <cstdlib>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/status_macros.h"
#include "worker/device/block_cache.h"
#include "worker/device/cpu/host.h"
#include "worker/device/ledger.h"
#include "worker/device/sycl/mkl.h"
#include "worker/device/sycl/stream.h"

namespace tilewise::on_sycl {
namespace {

namespace about = sycl::info::device;

constexpr size_t kAlignment = 64;
constexpr int64_t kMaxCachedPinnedBytes = int64_t{1} << 30;

absl::Status Unavailable(const auto&... cause) {
  return absl::UnavailableError(absl::StrCat("SYCL is not available: ", cause...));
}

// What the kernels need and the device lacks, or null.
const char* Lack(const sycl::device& device) {
  using enum sycl::aspect;
  for (const auto& [aspect, name] : {std::pair{fp64, "float64"},
                                     {atomic64, "atomics of 64 bits"},
                                     {usm_device_allocations, "unified shared memory"},
                                     {usm_host_allocations, "pinned host memory"},
                                     {queue_profiling, "timers"}}) {
    if (!device.has(aspect)) return name;
  }
  return nullptr;
}

struct Choice {
  sycl::device device;
  int ordinal;
};

// Several platforms may show the same card, so all ranks take theirs from the first that has one.
// A GPU that cannot be used is an error, and no reason to take the processor.
absl::StatusOr<Choice> Choose(int local_rank) {
  const auto type = HasGpu() ? sycl::info::device_type::gpu : sycl::info::device_type::cpu;
  absl::Status refusal = Unavailable(
      "it finds no device; install the GPU's driver (Level Zero or OpenCL), and check "
      "ONEAPI_DEVICE_SELECTOR");
  for (const sycl::platform& platform : sycl::platform::get_platforms()) {
    std::vector<sycl::device> usable;
    for (const sycl::device& device : platform.get_devices(type)) {
      if (const char* const lack = Lack(device)) {
        refusal = Unavailable(device.get_info<about::name>(), " has no ", lack);
      } else {
        usable.push_back(device);
      }
    }
    if (usable.empty()) continue;
    const int ordinal = local_rank % static_cast<int>(usable.size());
    return Choice{usable[ordinal], ordinal};
  }
  return refusal;
}

// A compute unit of a processor is a core, and one of Intel's GPUs runs several threads of vectors.
Index Lanes(const sycl::device& device) {
  namespace intel = sycl::ext::intel::info::device;
  const Index threads = device.has(sycl::aspect::ext_intel_gpu_hw_threads_per_eu)
                            ? device.get_info<intel::gpu_hw_threads_per_eu>()
                            : 1;
  const Index width = std::ranges::max(device.get_info<about::sub_group_sizes>());
  return std::max<Index>(2, device.get_info<about::max_compute_units>() * threads * width);
}

DeviceInfo InfoOf(const Choice& choice) {
  const sycl::device& device = choice.device;
  const auto total = static_cast<int64_t>(device.get_info<about::global_mem_size>());
  DeviceInfo info{
      .kind = absl::StrCat("sycl:", choice.ordinal),
      .name = device.get_info<about::name>(),
      .id = absl::StrCat("sycl:", choice.ordinal),
      .total_bytes = total,
      .free_bytes = total,
      .profile = {.lanes = Lanes(device), .own_memory = true},
      .driver = absl::StrCat(device.get_platform().get_info<sycl::info::platform::name>(), " ",
                             device.get_info<about::driver_version>()),
      .libraries = {absl::StrFormat("DPC++ %d.%d.%d", __INTEL_LLVM_COMPILER / 10000,
                                    __INTEL_LLVM_COMPILER / 100 % 100, __INTEL_LLVM_COMPILER % 100),
                    MklVersion()}};
  if (device.is_cpu()) {
    info.threads = static_cast<int>(device.get_info<about::max_compute_units>());
    // The ranks count on the rest for matrices that overflow.
    info.free_bytes = std::min(total, ReadHostResources().free_bytes / 4);
    return info;
  }
  // A launcher may show each rank another card, as its number 0.
  if (device.has(sycl::aspect::ext_intel_device_info_uuid)) {
    info.id.clear();
    for (const uint8_t byte : device.get_info<sycl::ext::intel::info::device::uuid>()) {
      absl::StrAppendFormat(&info.id, "%02x", byte);
    }
  }
  if (device.has(sycl::aspect::ext_intel_free_memory)) {
    info.free_bytes =
        std::min<int64_t>(total, device.get_info<sycl::ext::intel::info::device::free_memory>());
  }
  return info;
}

// SYCL cannot pin memory that it has not allocated, so copies from there block the host.
class NoRegistration final : public BlockReleaser {
  void Release(std::byte*, int64_t) override {}
};

class SyclDevice final : public Device, private BlockReleaser {
 public:
  SyclDevice(const Choice& choice, int64_t memory_limit)
      : info_(InfoOf(choice)),
        device_(choice.device),
        context_(device_.get_platform().khr_get_default_context()),
        ledger_(memory_limit),
        blocks_(SourceOf(sycl::usm::alloc::device), memory_limit),
        pinned_(SourceOf(sycl::usm::alloc::host), kMaxCachedPinnedBytes),
        stream_(context_, device_) {}

  const DeviceInfo& info() const override { return info_; }
  Stream& stream() override { return stream_; }
  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override {
    std::unique_ptr<Stream> stream;
    RETURN_IF_ERROR(
        Catching("a new queue", [&] { stream = std::make_unique<SyclStream>(context_, device_); }));
    return stream;
  }

  absl::StatusOr<Buffer> Allocate(int64_t bytes, Stream& first_user) override {
    if (bytes == 0) return Buffer();
    RETURN_IF_ERROR(ledger_.Charge(bytes));
    const absl::StatusOr<std::byte*> data = blocks_.Take(bytes, ledger_.usage().free());
    if (!data.ok()) {
      ledger_.Refund(bytes);
      return absl::ResourceExhaustedError(absl::StrFormat(
          "%s refused %d bytes; it gives at most %d at once, and another program may be using it",
          info_.kind, bytes, device_.get_info<about::max_mem_alloc_size>()));
    }
    if (&first_user != &stream_) AwaitLastUse(*data);
    return Buffer(*data, bytes, *this);
  }
  MemoryUsage memory() const override { return ledger_.usage(); }
  void ResetPeak() override { ledger_.ResetPeak(); }

  absl::StatusOr<Buffer> AllocatePinned(int64_t bytes) override { return pinned_.Lend(bytes); }
  void KeepPinned(int64_t bytes) override { pinned_.set_budget(bytes); }
  absl::StatusOr<Buffer> RegisterHost(void* host, int64_t bytes) override {
    return Buffer(static_cast<std::byte*>(host), bytes, registration_);
  }

 private:
  BlockCache::Source SourceOf(sycl::usm::alloc kind) {
    return {.acquire =
                [this, kind](int64_t bytes) {
                  std::byte* data = nullptr;
                  Catching("an allocation", [&] {
                    data =
                        sycl::aligned_alloc<std::byte>(kAlignment, bytes, device_, context_, kind);
                  }).IgnoreError();
                  return data;
                },
            .free =
                [this](std::byte* data, int64_t) {
                  AwaitLastUse(data);
                  Catching("a release", [&] { sycl::free(data, context_); }).IgnoreError();
                }};
  }

  // Work that is queued on the main stream may still use the block.
  void Release(std::byte* data, int64_t bytes) override {
    {
      const std::lock_guard lock(mutex_);
      last_uses_[data] = stream_.last_event();
    }
    blocks_.Release(data, bytes);
    ledger_.Refund(bytes);
  }

  // Waits only for what was queued before the block was dropped. The main stream reports an error.
  void AwaitLastUse(std::byte* data) {
    std::unique_lock lock(mutex_);
    auto use = last_uses_.extract(data);
    lock.unlock();
    if (use) Catching("a kernel or copy", [&] { use.mapped().wait(); }).IgnoreError();
  }

  const DeviceInfo info_;
  const sycl::device device_;
  const sycl::context context_;
  Ledger ledger_;
  std::mutex mutex_;
  std::map<std::byte*, sycl::event> last_uses_;
  NoRegistration registration_;
  BlockCache blocks_;
  BlockCache pinned_;
  // Last, so that its work ends before the memory goes.
  SyclStream stream_;
};

// Calls make(choice), and reports any failure as that of a device that cannot be had.
template <typename Result>
absl::StatusOr<Result> WithDevice(int local_rank, auto make) {
  try {
    ASSIGN_OR_RETURN(const Choice choice, Choose(local_rank));
    return make(choice);
  } catch (const std::exception& error) {
    return Unavailable(error.what());
  }
}

}  // namespace

void Configure(int threads) {
  // Kernels are compiled at their first use, which takes up to seconds.
  setenv("SYCL_CACHE_PERSISTENT", "1", /*overwrite=*/0);
  // Without it, Level Zero does not say how much memory is free.
  setenv("ZES_ENABLE_SYSMAN", "1", /*overwrite=*/0);
  setenv("DPCPP_CPU_NUM_CUS", std::to_string(threads).c_str(), /*overwrite=*/0);
}

bool HasGpu() {
  bool found = false;
  Catching("the search for GPUs", [&] {
    found = !sycl::device::get_devices(sycl::info::device_type::gpu).empty();
  }).IgnoreError();
  return found;
}

absl::StatusOr<DeviceInfo> Describe(int local_rank) {
  return WithDevice<DeviceInfo>(local_rank, InfoOf);
}

absl::StatusOr<std::unique_ptr<Device>> OpenDevice(int local_rank, int64_t memory_limit) {
  return WithDevice<std::unique_ptr<Device>>(local_rank, [&](const Choice& choice) {
    return std::make_unique<SyclDevice>(choice, memory_limit);
  });
}

}  // namespace tilewise::on_sycl
