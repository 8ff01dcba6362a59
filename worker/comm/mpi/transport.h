// Communication over MPI.
#pragma once

#include <cstdint>
#include <memory>

#include "worker/comm/mpi/world.h"
#include "worker/comm/transport.h"
#include "worker/device/device.h"

namespace tilewise {

// Carries host memory, or, through pinned buffers, the memory of `staged` if that is not null.
// No MPI call gets more than `max_message_bytes`, which is between 8 and 2³¹ − 1. All ranks call
// this together. `world` and `staged` outlive the result.
absl::StatusOr<std::unique_ptr<Transport>> OpenMpiTransport(MpiWorld& world, Grid grid,
                                                            Device* staged,
                                                            int64_t max_message_bytes);

}  // namespace tilewise
