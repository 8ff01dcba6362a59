// Keeps a device that computes wrongly from serving.
#pragma once

#include "absl/status/status.h"
#include "worker/device/device.h"

namespace tilewise::conformance {

// Compares the main kernels with the CPU's. A pass is noted in the user's cache folder, and spares
// later starts with the same model, driver, libraries and version. The CPU itself is not tested.
absl::Status SelfTest(Device& device);

}  // namespace tilewise::conformance
