// The entry point of libtilewise_cuda.so and libtilewise_hip.so.
#include "worker/backend_plugin.h"
#include "worker/comm/nccl/transport.h"
#include "worker/device/cuda/device.h"
#include "worker/device/cuda/vendor.h"

namespace tilewise {
namespace {

class CudaPlugin final : public GpuPlugin {
  absl::StatusOr<DeviceInfo> Describe(int local_rank) const override {
    return DescribeCudaDevice(local_rank);
  }

  absl::StatusOr<std::unique_ptr<Device>> OpenDevice(int local_rank,
                                                     int64_t memory_limit) const override {
    return OpenCudaDevice(local_rank, memory_limit);
  }

  std::string_view TransportName() const override { return kVendor.transport; }

  absl::StatusOr<std::string> NewTransportToken() const override { return NewNcclToken(); }

  absl::StatusOr<std::unique_ptr<Transport>> OpenTransport(Device& device, Grid grid, int rank,
                                                           std::string_view token) const override {
    return OpenNcclTransport(device, grid, rank, token);
  }
};

}  // namespace

const GpuPlugin* TilewiseGpuPlugin() {
  static constexpr CudaPlugin kPlugin;
  return &kPlugin;
}

}  // namespace tilewise
