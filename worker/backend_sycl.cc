// The entry point of libtilewise_sycl.so.
#include "worker/backend_plugin.h"
#include "worker/device/sycl/device.h"

namespace tilewise {
namespace {

class SyclPlugin final : public GpuPlugin {
  absl::StatusOr<DeviceInfo> Describe(int local_rank) const override {
    return on_sycl::Describe(local_rank);
  }

  absl::StatusOr<std::unique_ptr<Device>> OpenDevice(int local_rank,
                                                     int64_t memory_limit) const override {
    return on_sycl::OpenDevice(local_rank, memory_limit);
  }

  bool HasGpu() const override { return on_sycl::HasGpu(); }

  void Configure(int threads) const override { on_sycl::Configure(threads); }
};

}  // namespace

const GpuPlugin* TilewiseGpuPlugin() {
  static constexpr SyclPlugin kPlugin;
  return &kPlugin;
}

}  // namespace tilewise
