// A GPU as a Device. All its streams are CudaStreams. This folder is written in CUDA's terms, which
// worker/device/hip translates for AMD's cards.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "worker/device/device.h"

namespace tilewise {

// Both use GPU number `local_rank` modulo their count, and are UNAVAILABLE if there is none.
absl::StatusOr<DeviceInfo> DescribeCudaDevice(int local_rank);
absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice(int local_rank, int64_t memory_limit);

}  // namespace tilewise
