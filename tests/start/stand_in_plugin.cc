// A GPU plug-in that computes on the CPU and whose transport never starts. STAND_IN_FAULT says
// how it fails, on rank 1 alone.
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "tests/support/minimal_device.h"
#include "worker/backend_plugin.h"
#include "worker/device/cpu/device.h"

namespace tilewise {
namespace {

bool FaultIs(std::string_view name) { return std::getenv("STAND_IN_FAULT") == name; }

// Its operations end only when it is aborted.
class StuckTransport final : public Transport {
 public:
  explicit StuckTransport(absl::Status error) : error_(std::move(error)) {}

  Request Broadcast(Group, int, View) override { return Hang(); }
  Request Reduce(Group, int, View) override { return Hang(); }
  Request AllReduce(Group, View, Reduction) override { return Hang(); }
  Request Exchange(std::span<const Send>, std::span<const Receive>) override { return Hang(); }
  absl::Status AsyncError() override { return error_; }
  void Abort() override {
    const std::lock_guard lock(mutex_);
    aborted_ = true;
    changed_.notify_all();
  }

 private:
  Request Hang() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return aborted_; });
    return Request(absl::AbortedError("aborted"));
  }

  const absl::Status error_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool aborted_ = false;
};

class StandInPlugin final : public GpuPlugin {
  bool HasGpu() const override { return !FaultIs("no GPU"); }

  absl::StatusOr<DeviceInfo> Describe(int local_rank) const override {
    if (local_rank == 1 && FaultIs("no card")) return absl::UnavailableError("no card");
    return DeviceInfo{.free_bytes = 1 << 30};
  }

  absl::StatusOr<std::unique_ptr<Device>> OpenDevice(int /*local_rank*/,
                                                     int64_t memory_limit) const override {
    return NewMinimalDevice(OpenCpuDevice(ReadHostResources(), 1, memory_limit, 1 << 30),
                            FaultIs("wrong products") ? 1e-9 : 0);
  }

  std::string_view TransportName() const override { return FaultIs("no transport") ? "" : "rccl"; }

  absl::StatusOr<std::string> NewTransportToken() const override {
    if (FaultIs("no token")) return absl::InternalError("no token");
    return "token";
  }

  absl::StatusOr<std::unique_ptr<Transport>> OpenTransport(Device&, Grid, int rank,
                                                           std::string_view) const override {
    if (rank == 1 && FaultIs("no network")) return absl::InternalError("no network");
    if (rank == 1 && FaultIs("opening hangs")) std::this_thread::sleep_for(std::chrono::hours(1));
    return std::make_unique<StuckTransport>(rank == 1 && FaultIs("broken link")
                                                ? absl::InternalError("broken link")
                                                : absl::OkStatus());
  }
};

}  // namespace

const GpuPlugin* TilewiseGpuPlugin() {
  static constexpr StandInPlugin kPlugin;
  return &kPlugin;
}

}  // namespace tilewise
