// Starts MPI, and opens this rank's device and communicator.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/distribution.h"
#include "worker/comm/communicator.h"
#include "worker/device/device.h"

namespace tilewise {

class MpiWorld;

enum class DeviceKind { kAuto, kCpu, kCuda };
enum class CommunicatorKind { kAuto, kMpi, kNccl };

// "auto", "cpu" or "cuda"
absl::StatusOr<DeviceKind> ParseDeviceKind(std::string_view text);
// "auto", "mpi" or "nccl"
absl::StatusOr<CommunicatorKind> ParseCommunicatorKind(std::string_view text);

struct DeviceOptions {
  // kAuto is CUDA if every rank can open a GPU, and otherwise the CPU.
  DeviceKind kind = DeviceKind::kAuto;
  // BLAS threads. 0 is this rank's share of the host's usable cores.
  int threads = 0;
  // In bytes. 0 is this rank's share of the free memory of the host or the card.
  int64_t memory_limit = 0;
  // The largest size or leading dimension in one call of the CPU's BLAS. Tests lower it.
  Index max_blas_size = std::numeric_limits<int32_t>::max();
};

struct CommunicatorOptions {
  // kAuto is NCCL if every rank has a GPU of its own, and otherwise MPI.
  CommunicatorKind kind = CommunicatorKind::kAuto;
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

  // UNAVAILABLE, with the cause, if CUDA is asked for and a rank has none.
  absl::StatusOr<std::unique_ptr<Device>> OpenDevice(const DeviceOptions& options = {});
  // `grid` has size() ranks. `device` outlives the result.
  absl::StatusOr<std::unique_ptr<Communicator>> OpenCommunicator(
      Device& device, Grid grid, const CommunicatorOptions& options = {});

 private:
  explicit Backend(std::unique_ptr<MpiWorld> world);

  std::unique_ptr<MpiWorld> world_;
};

}  // namespace tilewise
