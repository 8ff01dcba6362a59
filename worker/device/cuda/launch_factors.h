// Queues the kernels of FactorKernels on the current GPU. No view is empty. cudaGetLastError tells
// whether the launch failed.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

#include "core/view.h"

namespace tilewise::gpu {

// The size of `board`: device memory through which the blocks of one kernel talk.
inline constexpr size_t kBoardBytes = size_t{256} << 10;

inline constexpr Index kMaxCholeskyOrder = 1024;
void FactorCholesky(cudaStream_t stream, void* board, View square);
// Without tensor cores, so it suits narrow panels.
void TrsmRightLowerAdjoint(cudaStream_t stream, ConstView lower, View panel);
// `info` is what LAPACK's potrf returns. Leaves no positive number at the pivot that it names.
void MarkBadPivot(cudaStream_t stream, const int* info, View square);

// B = α·op(A)⁻¹·B by substitution, in one launch. It suits few columns, or a small triangle.
inline constexpr Index kMaxSweepColumns = 1024;
void SweepTriangle(cudaStream_t stream, void* board, Uplo uplo, Op op, Diag diag, Coefficient alpha,
                   ConstView a, View b);

// LU of a panel that has a thread for each row. The caller has yet to exchange its rows.
inline constexpr Index kMaxLuPanelWidth = 128;
Index MaxLuPanelHeight();
void FactorLuPanel(cudaStream_t stream, void* board, View panel, Index first, View pivots);
// LU of a few columns of any height.
constexpr Index LuLeafWidth(ScalarType type) { return type == ScalarType::kComplex128 ? 16 : 32; }
void FactorLuLeaf(cudaStream_t stream, void* board, View leaf, Index first, View pivots);
void SwapRows(cudaStream_t stream, ConstView pivots, Index first, View a);
void CopyRows(cudaStream_t stream, ConstView from, ConstView from_rows, View to, ConstView to_rows);

void MultiplyMagnitudes(cudaStream_t stream, Op op, ConstView a, ConstView x, View y);
void ScaleLines(cudaStream_t stream, ConstView rows, ConstView cols, View a);
void Mirror(cudaStream_t stream, Op op, View square);
// `bound` starts as 0.
void BoundAsymmetry(cudaStream_t stream, ConstView square, View bound);

}  // namespace tilewise::gpu
