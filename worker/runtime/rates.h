// Measures the speeds from which plans predict their time.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/distribution.h"
#include "worker/comm/communicator.h"
#include "worker/device/device.h"

namespace tilewise {

// Collective, and takes some tens of milliseconds. All ranks work at once, as they do in a step,
// and get the same figures. What cannot be measured, for want of memory, of a peer or of tensor
// cores, is 0. `profile` is the pool's. It takes at most `most_bytes` of the device's memory.
absl::StatusOr<Rates> MeasureRates(Device& device, Communicator& communicator,
                                   const DeviceProfile& profile, int64_t most_bytes = INT64_MAX);

}  // namespace tilewise
