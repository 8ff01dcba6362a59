// A GPU vendor's backend, in a shared library, so that programs start without that vendor's
// driver and libraries. It comes from the same build as the program that loads it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "worker/comm/transport.h"
#include "worker/device/device.h"

namespace tilewise {

// Stateless, and never unloaded.
class GpuPlugin {
 public:
  // Comes first, with the threads of the host that are this rank's share.
  virtual void Configure(int /*threads*/) const {}
  // The GPU for a rank is number `local_rank` modulo their count.
  virtual absl::StatusOr<DeviceInfo> Describe(int local_rank) const = 0;
  virtual absl::StatusOr<std::unique_ptr<Device>> OpenDevice(int local_rank,
                                                             int64_t memory_limit) const = 0;
  // False if its only device is a processor, which `--device auto` leaves to the CPU back end.
  virtual bool HasGpu() const { return true; }

  // "nccl" or "rccl". Empty if MPI carries its matrices, and then the next two are never called.
  virtual std::string_view TransportName() const { return ""; }
  // One rank makes the token, and all ranks open the transport together with it.
  virtual absl::StatusOr<std::string> NewTransportToken() const { return NoTransport(); }
  // `device` is one of this plugin's.
  virtual absl::StatusOr<std::unique_ptr<Transport>> OpenTransport(
      Device& /*device*/, Grid /*grid*/, int /*rank*/, std::string_view /*token*/) const {
    return NoTransport();
  }

 protected:
  ~GpuPlugin() = default;

 private:
  static absl::Status NoTransport() {
    return absl::FailedPreconditionError("this kind of device has no transport of its own");
  }
};

// The one symbol that a plugin exports.
extern "C" const GpuPlugin* TilewiseGpuPlugin();

}  // namespace tilewise
