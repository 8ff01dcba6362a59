// Queues the cyclic kernels on the current GPU, with the arguments that CyclicKernels has checked.
// cudaGetLastError tells whether a launch failed.
#pragma once

#include <cuda_runtime_api.h>

#include <span>

#include "worker/device/cyclic.h"

namespace tilewise::gpu {

void ApplyCyclic(cudaStream_t stream, const CyclicCall& call);
void ProjectPairs(cudaStream_t stream, const PairColumns& pairs, std::span<const ConstView> vectors,
                  View partials, View products);
void CombinePairs(cudaStream_t stream, const PairColumns& pairs, const PairWeights& weights,
                  ConstView v, View result);

}  // namespace tilewise::gpu
