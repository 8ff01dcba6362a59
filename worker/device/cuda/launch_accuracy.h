// Queues the kernels of AccuracyKernels on the current GPU. cudaGetLastError tells whether the
// launch failed.
#pragma once

#include <cuda_runtime_api.h>

#include "core/view.h"

namespace tilewise::gpu {

void SumSquares(cudaStream_t stream, ConstView a, View sums);
void DivideColumns(cudaStream_t stream, ConstView divisors, View a);
void DoubledProduct(cudaStream_t stream, Op op, ConstView a, ConstView x, View terms);

}  // namespace tilewise::gpu
