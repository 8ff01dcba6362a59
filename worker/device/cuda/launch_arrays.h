// Queues the kernels of ArrayKernels on the current GPU. No output is empty. cudaGetLastError tells
// whether the launch failed.
#pragma once

#include <cuda_runtime_api.h>

#include "worker/device/array_kernels.h"

namespace tilewise::gpu {

void Random(cudaStream_t stream, uint64_t seed, RandomLaw law, const Positions& positions, View to);

}  // namespace tilewise::gpu
