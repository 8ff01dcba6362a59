// The workspace that the kernels of worker/device/index_kernels.h are given.
#pragma once

#include <cstdint>

#include "core/cost/device_profile.h"

namespace tilewise::indexing {

// Two keys and two positions for each element, and room for a radix sort's counters.
constexpr int64_t SortBytes(Index elements) {
  return elements == 0 ? 0 : CeilDiv(33 * elements, 256) * 256 + (64 << 10);
}

// Threads that write side by side first sort a list of positions, to find those that repeat.
constexpr int64_t ScatterBytes(Index listed, const DeviceProfile& device) {
  return device.lanes > 1 ? SortBytes(listed) : 0;
}

// They also need the totals of pieces of a line, to scan it or to count what is not 0.
constexpr int64_t ScanBytes(Index elements, const DeviceProfile& device) {
  return device.lanes > 1 ? 2 * elements + 4096 : 0;
}

}  // namespace tilewise::indexing
