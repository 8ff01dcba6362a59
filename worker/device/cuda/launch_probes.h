// Queues the kernels of ProbeKernels on the current GPU. cudaGetLastError tells whether the launch
// failed.
#pragma once

#include <cuda_runtime_api.h>

#include "worker/device/probe_kernels.h"

namespace tilewise::gpu {

void FillProbe(cudaStream_t stream, GlobalIndices indices, double scale, View x);
void AddProbeProduct(cudaStream_t stream, Coefficient alpha, const verify::Piece& a, ConstView x,
                     View y);
void AddRowSquares(cudaStream_t stream, const verify::Piece& a, ConstView x, View y);
void FindWorstRatio(cudaStream_t stream, ConstView y, View worst);

}  // namespace tilewise::gpu
