// Queues the kernels of ArrayKernels on the current GPU. No output is empty. cudaGetLastError tells
// whether the launch failed.
#pragma once

#include <cuda_runtime_api.h>

#include "worker/device/array_kernels.h"

namespace tilewise::gpu {

void Random(cudaStream_t stream, uint64_t seed, RandomDistribution distribution,
            const Positions& positions, View to);
void KeepBand(cudaStream_t stream, Band band, const Positions& positions, ConstView from, View to);
void Reduce(cudaStream_t stream, LineReduction how, const Elements& terms, View to);
void Evaluate(cudaStream_t stream, const Elements& elements, View to);

}  // namespace tilewise::gpu
