// Queues the kernels of TensorKernels on the current GPU. cudaGetLastError tells whether the launch
// failed.
#pragma once

#include <cuda_runtime_api.h>

#include "worker/device/tensor_kernels.h"

namespace tilewise::gpu {

// Sums that have been reduced to bytes, in the memory of SumPlanes. Each run of a column is in the
// order in which the tensor cores deal it to threads: place 16t + 2c + e holds row 8c + 2t + e.
struct ResiduePlanes {
  static constexpr int kRun = 64;
  static constexpr int kMaxPlanes = 48;

  static bool Takes(const ResidueSystem& system) {
    return system.bits < 150 && system.planes.size() <= kMaxPlanes;
  }

  explicit ResiduePlanes(const SumPlanes& sums)
      : data(reinterpret_cast<uint8_t*>(sums.data)),
        rows(sums.rows),
        cols(sums.cols),
        ld(CeilDiv(rows, kRun) * kRun) {}

  uint8_t* data;
  Index rows;
  Index cols;
  Index ld;
};

void TakeLineNorms(cudaStream_t stream, const LineSet& lines, double* norms, double* unevenness);
void MeasureLines(cudaStream_t stream, const LineSet& lines, double* largest, double* fineness);
void GaugeLines(cudaStream_t stream, const LineSet& lines, const double* norms,
                const BytePlanes& to);
void SplitLines(cudaStream_t stream, const LineSet& lines, LineScales scales,
                const ResidueSystem& system, const BytePlanes& to);

void FindLeastSum(cudaStream_t stream, const SumPlanes& sums, int32_t* least);
void ShrinkSums(cudaStream_t stream, const ResidueSystem& system, const SumPlanes& sums);
void RebuildSums(cudaStream_t stream, const ResidueSystem& system, const SumPlanes& sums,
                 LineScales rows, LineScales cols, const Blend& result);

// How many pairs of MultiplyToResidues' blocks the card runs at once: 0 unless it is a Hopper.
int CountProductPairs();
cudaError_t MultiplyToResidues(cudaStream_t stream, int pairs, const ResidueSystem& system,
                               const BytePlanes& a, const BytePlanes& b, const ResiduePlanes& to);
void RebuildResidues(cudaStream_t stream, const ResidueSystem& system, const ResiduePlanes& sums,
                     LineScales rows, LineScales cols, const Blend& result);

}  // namespace tilewise::gpu
