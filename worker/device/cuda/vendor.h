// What the host's side of the back end asks of a vendor. nvidia.cc answers for CUDA, and
// worker/device/hip/amd.cc for HIP.
#pragma once

#include <cuda_runtime_api.h>

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "worker/device/device.h"

namespace tilewise {

struct Vendor {
  std::string_view kind;  // as --device has it; the runtime's functions start with it
  std::string_view runtime;
  std::string_view kernel_module;
  std::string_view blas;
  std::string_view transport;  // as --communicator has it
};
extern const Vendor kVendor;

// Ends the error of a runtime that finds no card. Empty unless the driver is to blame.
std::string DriverProblem();

// Completes the driver, the libraries and the profile. UNAVAILABLE if the build has no kernels for
// the card.
absl::Status AddVendorDetails(const cudaDeviceProp& card, DeviceInfo& info);

}  // namespace tilewise
