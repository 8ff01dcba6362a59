// Queues the kernels of SpectralKernels on the current GPU. cudaGetLastError tells whether the
// launch failed.
#pragma once

#include <cuda_runtime_api.h>

#include "core/spectral/chase_layout.h"
#include "core/view.h"
#include "worker/device/merge_table.h"

namespace tilewise::gpu {

// `progress` is all zeros.
void ChaseSweeps(cudaStream_t stream, View band, Index first, Index count, ChaseLayout layout,
                 View kept, View progress);
void UndoChase(cudaStream_t stream, ConstView group, View y, View workspace);

void SolveLeaves(cudaStream_t stream, ConstView diagonals, Index leaves, Share share, View solved);
void RunMergePass(cudaStream_t stream, MergePass pass, Share share, View table);
void MergeVectors(cudaStream_t stream, ConstView table, ConstView rows, Index first, View to);
void UndoDeflation(cudaStream_t stream, ConstView table, ConstView from, View to);

}  // namespace tilewise::gpu
