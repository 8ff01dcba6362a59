// The memory in which ranks measure and test themselves. Pure.
#pragma once

#include <cstdint>

#include "core/cost/device_profile.h"

namespace tilewise {

// The order of the two float64 matrices with which a rank times its device.
constexpr Index TimedOrder(const DeviceProfile& device) { return device.Tuned(1024, 6144); }

constexpr int64_t TimedBytes(Index order) { return 2 * order * order * Index{sizeof(double)}; }

// For the operands of the largest case that compares a kernel with the CPU's.
inline constexpr int64_t kConformanceBytes = 32 << 20;

}  // namespace tilewise
