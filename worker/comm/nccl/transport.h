// Communication between GPUs over NCCL, or over RCCL, which has the same interface.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "worker/comm/transport.h"
#include "worker/device/device.h"

namespace tilewise {

// Called on one rank, which hands the result to all.
absl::StatusOr<std::string> NewNcclToken();

// All ranks call this together. `device` is a CUDA device, and outlives the result.
absl::StatusOr<std::unique_ptr<Transport>> OpenNcclTransport(Device& device, Grid grid, int rank,
                                                             std::string_view token);

}  // namespace tilewise
