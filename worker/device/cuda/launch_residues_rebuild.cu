// From planes of integer sums back to floating point.
#include "worker/device/cuda/launch.cuh"
#include "worker/device/cuda/launch_residues.h"
#include "worker/device/residue_math.h"

namespace tilewise::gpu {
namespace {

struct Sums {
  explicit Sums(const SumPlanes& sums)
      : first{sums.data, sums.ld()},
        rows(sums.rows),
        cols(sums.cols),
        step(sums.plane_elements()) {}

  Matrix<int32_t> first;
  Index rows;
  Index cols;
  Index step;  // from plane to plane
};

// A thread takes kRows neighbouring rows, which padding keeps within a plane. Several planes are
// loaded before any is used, which keeps the memory busy.
template <int kParts, int kWords, int kRows>
__global__ void __launch_bounds__(256)
    RebuildKernel(Sums sums, LineScales rows, LineScales cols, residue::Blender<kParts> blender,
                  const __grid_constant__ residue::RebuildTable table) {
  constexpr int kBatch = 8;
  struct alignas(4 * kRows) Loaded {
    int32_t values[kRows];
  };
  ForEach((sums.rows + kRows - 1) / kRows, sums.cols, [&](Index group, Index j) {
    const Index i = group * kRows;
    const int32_t* next = &sums.first(i, j);
    residue::Rebuilder<kWords> rebuilt[kRows][kParts];
#pragma unroll 1
    for (int first = 0; first < table.count; first += kBatch) {
      Loaded loaded[kBatch];
#pragma unroll
      for (int k = 0; k < kBatch; ++k, next += sums.step) {
        if (first + k < table.count) loaded[k] = *reinterpret_cast<const Loaded*>(next);
      }
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        if (first + k >= table.count) break;
        const residue::RebuildPlane& plane = table.planes[first + k];
        for (int row = 0; row < kRows; ++row) {
          const uint32_t small = Shrunk(loaded[k].values[row], plane);
          for (int part = 0; part < kParts; ++part) rebuilt[row][part].Add(small, plane, part);
        }
      }
    }
    const int shift = residue::ShiftOf(cols, j);
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      if (i + row >= sums.rows) break;
      blender.Store(i + row, j, rebuilt[row], table, -shift - residue::ShiftOf(rows, i + row));
    }
  });
}

__global__ void ShrinkKernel(Sums sums, const __grid_constant__ residue::RebuildTable table) {
  ForEach(sums.rows, sums.cols, [&](Index i, Index j) {
    int32_t& sum = (&sums.first(i, j))[blockIdx.z * sums.step];
    sum = static_cast<int32_t>(Shrunk(sum, table.planes[blockIdx.z]));
  });
}

__global__ void LeastKernel(Sums sums, int32_t* least) {
  int32_t mine = INT32_MAX;
  ForEach((sums.rows + 3) / 4, sums.cols, [&](Index group, Index j) {
    const int4 four = *reinterpret_cast<const int4*>(&sums.first(4 * group, j));
    const int32_t values[] = {four.x, four.y, four.z, four.w};
    for (int row = 0; row < 4; ++row) {
      if (4 * group + row < sums.rows) mine = min(mine, values[row]);
    }
  });
  if (mine < *least) atomicMin(least, mine);
}

template <int kParts, int kWords>
void RebuildAs(cudaStream_t stream, const ResidueSystem& system, Sums sums, LineScales rows,
               LineScales cols, const Blend& result) {
  constexpr int kRows = kParts * kWords <= 8 ? 2 : 1;
  const Launch launch = Cover({CeilDiv(sums.rows, kRows), sums.cols});
  RebuildKernel<kParts, kWords, kRows><<<launch.grid, launch.block, 0, stream>>>(
      sums, rows, cols, residue::Blender<kParts>(result), residue::RebuildTable(system));
}

}  // namespace

void FindLeastSum(cudaStream_t stream, const SumPlanes& sums, int32_t* least) {
  const Launch launch = Cover({CeilDiv(sums.rows, 4), CeilDiv(sums.cols, 16)});
  LeastKernel<<<launch.grid, launch.block, 0, stream>>>(Sums(sums), least);
}

void ShrinkSums(cudaStream_t stream, const ResidueSystem& system, const SumPlanes& sums) {
  const Launch launch = Cover({sums.rows, sums.cols}, sums.planes);
  ShrinkKernel<<<launch.grid, launch.block, 0, stream>>>(Sums(sums), residue::RebuildTable(system));
}

void RebuildSums(cudaStream_t stream, const ResidueSystem& system, const SumPlanes& sums,
                 LineScales rows, LineScales cols, const Blend& result) {
  residue::DispatchWords(residue::WordsFor(system.bits), [&]<int kWords>() {
    const auto rebuild = system.complex ? RebuildAs<2, kWords> : RebuildAs<1, kWords>;
    rebuild(stream, system, Sums(sums), rows, cols, result);
  });
}

}  // namespace tilewise::gpu
