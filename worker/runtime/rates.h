// Measures the speeds from which plans predict their time.
#pragma once

#include "absl/status/statusor.h"
#include "core/distribution.h"
#include "worker/comm/communicator.h"
#include "worker/device/device.h"

namespace tilewise {

// Collective, and takes some tens of milliseconds. All ranks work at once, as they do in a step,
// and get the same figures. What cannot be measured, for want of memory, of a peer or of tensor
// cores, is 0. `profile` is the pool's.
absl::StatusOr<Rates> MeasureRates(Device& device, Communicator& communicator,
                                   const DeviceProfile& profile);

}  // namespace tilewise
