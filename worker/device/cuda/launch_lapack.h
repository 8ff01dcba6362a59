// Queues the kernels of LapackKernels on the current GPU. No view is empty. cudaGetLastError tells
// whether the launch failed.
#pragma once

#include <cuda_runtime_api.h>

#include "worker/device/lapack.h"

namespace tilewise::gpu {

// The global index of local index i is first + i + ⌊(skip + i) / block⌋·gap.
struct Numbering {
  Index first;
  Index skip;
  Index block;
  Index gap;
};

void CopyTrapezoid(cudaStream_t stream, Trapezoid part, Numbering rows, Numbering cols,
                   double factor, ConstView from, View to);
// Raises `largest`, which starts at 0.
void FindLargest(cudaStream_t stream, ConstView from, View largest);
// G = D·G and T = D, with D = diag(τ).
void PrepareBlockFactor(cudaStream_t stream, ConstView tau, View gram, View block_factor);
// Whether a round is too large for shared memory. If not, its `board` may be null.
bool CholeskyRoundNeedsBoard(ScalarType type);
void RunCholeskyRound(cudaStream_t stream, void* board, const CholeskyRound& round);
void TrsmRightUpper(cudaStream_t stream, ConstView upper, View leaf);
void FactorTiles(cudaStream_t stream, View leaf, View stack);
void MultiplyTiles(cudaStream_t stream, ConstView stack, View leaf);

}  // namespace tilewise::gpu
