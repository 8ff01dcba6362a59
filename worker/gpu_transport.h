// Starts a plug-in's own transport, NCCL or RCCL. All ranks make each call together.
#pragma once

#include <chrono>
#include <memory>

#include "absl/status/statusor.h"
#include "worker/backend_plugin.h"
#include "worker/comm/mpi/world.h"

namespace tilewise {

// The transport has carried a message of every kind. If that fails on any rank, or takes longer
// than `patience`, every rank gets the error and can still use its device and MPI.
absl::StatusOr<std::unique_ptr<Transport>> StartGpuTransport(const GpuPlugin& plugin,
                                                             MpiWorld& world, Device& device,
                                                             Grid grid, bool gpus_are_shared,
                                                             std::chrono::seconds patience);

}  // namespace tilewise
