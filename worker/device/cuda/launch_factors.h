// Queues the kernels of FactorKernels on the current GPU. No view is empty. cudaGetLastError tells
// whether the launch failed.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

#include "core/view.h"

namespace tilewise::gpu {

// The size of `board`: device memory through which the blocks of one kernel talk.
inline constexpr size_t kBoardBytes = size_t{128} << 10;

inline constexpr Index kMaxCholeskyOrder = 1024;
void FactorCholesky(cudaStream_t stream, void* board, View square);
// Without tensor cores, so it suits narrow panels.
void TrsmRightLowerAdjoint(cudaStream_t stream, ConstView lower, View panel);

// The most columns that FactorLuLeaf takes.
constexpr Index LuLeafWidth(ScalarType type) { return type == ScalarType::kComplex128 ? 16 : 32; }
void FactorLuLeaf(cudaStream_t stream, void* board, View leaf, Index first, View pivots);
void SwapRows(cudaStream_t stream, ConstView pivots, Index first, View a);

void MultiplyMagnitudes(cudaStream_t stream, Op op, ConstView a, ConstView x, View y);
void ScaleLines(cudaStream_t stream, ConstView rows, ConstView cols, View a);
void Mirror(cudaStream_t stream, Op op, View square);

}  // namespace tilewise::gpu
