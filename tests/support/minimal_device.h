// A back end with the required kernels and no others, on which the suites test the defaults.
#pragma once

#include <memory>

#include "worker/device/device.h"

namespace tilewise {

// It takes its memory and its arithmetic from `cpu`, but claims memory of its own, as a card does.
// Its products are too large by the share `flaw`.
std::unique_ptr<Device> NewMinimalDevice(std::unique_ptr<Device> cpu, double flaw = 0);

}  // namespace tilewise
