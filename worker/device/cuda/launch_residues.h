// Queues the kernels of TensorKernels, but for the product, on the current GPU. cudaGetLastError
// tells whether the launch failed.
#pragma once

#include <cuda_runtime_api.h>

#include "worker/device/tensor_kernels.h"

namespace tilewise::gpu {

void MeasureLines(cudaStream_t stream, const LineSet& lines, double* largest, double* fineness);
void GaugeLines(cudaStream_t stream, const LineSet& lines, const double* norms,
                const BytePlanes& to);
void SplitLines(cudaStream_t stream, const LineSet& lines, LineScales scales,
                const ResidueSystem& system, const BytePlanes& to);

void FindLeastSum(cudaStream_t stream, const SumPlanes& sums, int32_t* least);
void ShrinkSums(cudaStream_t stream, const ResidueSystem& system, const SumPlanes& sums);
void RebuildSums(cudaStream_t stream, const ResidueSystem& system, const SumPlanes& sums,
                 LineScales rows, LineScales cols, const Blend& result);

}  // namespace tilewise::gpu
