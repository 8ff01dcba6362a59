// A device of SYCL: a GPU, or else the host's processor.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "worker/device/device.h"

namespace tilewise::on_sycl {

// Sets the runtime's defaults, which it reads once. On a processor, it is to use so many threads.
void Configure(int threads);

// Whether there is a GPU, even one that cannot be used.
bool HasGpu();

// The device for a rank is number `local_rank` modulo the count of those that can be used.
// UNAVAILABLE, with the cause, if there are none.
absl::StatusOr<DeviceInfo> Describe(int local_rank);
absl::StatusOr<std::unique_ptr<Device>> OpenDevice(int local_rank, int64_t memory_limit);

}  // namespace tilewise::on_sycl
