// Starts MPI, and opens this rank's device and communicator.
#pragma once

#include <chrono>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/distribution.h"
#include "worker/comm/communicator.h"
#include "worker/device/device.h"

namespace tilewise {

class GpuPlugin;
class MpiWorld;

enum class DeviceKind { kAuto, kCpu, kCuda, kHip, kSycl };
// kNccl is RCCL on AMD's GPUs.
enum class CommunicatorKind { kAuto, kMpi, kNccl };

// "auto", "cpu", "cuda", "hip" or "sycl"
std::string_view NameOf(DeviceKind kind);
absl::StatusOr<DeviceKind> ParseDeviceKind(std::string_view text);
// "auto", "mpi", "nccl" or "rccl"
absl::StatusOr<CommunicatorKind> ParseCommunicatorKind(std::string_view text);

struct DeviceOptions {
  // kAuto is the first kind of GPU that every rank can open, and otherwise the CPU.
  DeviceKind kind = DeviceKind::kAuto;
  // BLAS threads. 0 is this rank's share of the host's usable cores.
  int threads = 0;
  // In bytes. 0 is this rank's share of the free memory of the host or the card.
  int64_t memory_limit = 0;
  // The largest size or leading dimension in one call of the CPU's BLAS. Tests lower it.
  Index max_blas_size = std::numeric_limits<int32_t>::max();
};

struct CommunicatorOptions {
  // kAuto is NCCL if every rank has a GPU of its own and NCCL starts, and otherwise MPI.
  CommunicatorKind kind = CommunicatorKind::kAuto;
  // How long NCCL may take to start.
  std::chrono::seconds patience{30};
  // The most bytes in one MPI call. Tests lower it.
  int64_t max_message_bytes = int64_t{1} << 30;
  // Makes MPI go through pinned buffers on a CPU too, as it does on a GPU. For tests.
  bool always_stage = false;
};

// At most one per process, ever; it outlives the devices and communicators that it opens. Every
// rank calls Start, the Open methods and the destructor together and with the same options, and an
// Open that fails on one rank fails on all. Destroy it on the thread that started it.
class Backend {
 public:
  // Without a launcher, the process is a world of one rank.
  static absl::StatusOr<std::unique_ptr<Backend>> Start();
  ~Backend();

  int rank() const;
  int size() const;
  // Among the ranks on this host.
  int local_rank() const;
  int local_size() const;
  // The bytes of its host that a rank with a GPU may use.
  int64_t HostMemoryShare() const;
  // The cores that this rank may run on.
  static int cores();
  // The host's libraries, and those of the communicators opened so far, each with its version.
  const std::vector<std::string>& libraries() const { return libraries_; }
  // Why kAuto has passed over a GPU or NCCL. The same on every rank.
  const std::vector<std::string>& warnings() const { return warnings_; }

  // UNAVAILABLE, with the cause, if a GPU is asked for and a rank has none.
  absl::StatusOr<std::unique_ptr<Device>> OpenDevice(const DeviceOptions& options = {});
  // `grid` has size() ranks. `device` outlives the result.
  absl::StatusOr<std::unique_ptr<Communicator>> OpenCommunicator(
      Device& device, Grid grid, const CommunicatorOptions& options = {});

 private:
  explicit Backend(std::unique_ptr<MpiWorld> world);

  absl::StatusOr<std::unique_ptr<Device>> OpenGpu(DeviceKind kind, const DeviceOptions& options);
  // Null where MPI is to carry the device's memory.
  absl::StatusOr<std::unique_ptr<Transport>> OpenGpuTransport(Device& device, Grid grid,
                                                              const CommunicatorOptions& options);

  std::unique_ptr<MpiWorld> world_;
  const GpuPlugin* plugin_ = nullptr;  // of the GPU that was opened last
  std::vector<std::string> libraries_;
  std::vector<std::string> warnings_;
};

}  // namespace tilewise
