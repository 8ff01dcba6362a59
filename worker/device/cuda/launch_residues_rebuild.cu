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

// The weights of a RebuildTable and its M, in chunks so short that float64 sums them exactly. Where
// float64 is fast, that takes a third of the time of integers. The highest chunk comes first.
constexpr int kChunkBits = 38;

// No fewer than the bits of M.
int WidthOf(const ResidueSystem& system) { return static_cast<int>(system.bits + 2.01); }

template <int kParts, int kChunks>
struct ChunkTable {
  // A residue enters as a subnormal number, which takes no conversion. So sums are in this unit.
  static constexpr int kLift = 800;
  static constexpr int kUnit = kLift - 1074;

  explicit ChunkTable(const ResidueSystem& system) : count(std::ssize(system.planes)) {
    const residue::RebuildTable table(system);
    const int top = WidthOf(system);
    const auto cut = [&](const uint32_t* words, int exponent, double (&chunks)[kChunks]) {
      for (int chunk = 0; chunk < kChunks; ++chunk) {
        const int low = std::max(0, top - (chunk + 1) * kChunkBits);
        uint64_t value = 0;
        for (int bit = top - chunk * kChunkBits - 1; bit >= low; --bit) {
          value = 2 * value + (words[bit / 32] >> bit % 32 & 1);
        }
        chunks[chunk] = std::ldexp(static_cast<double>(value), low + exponent);
      }
    };
    cut(table.product, kUnit, product);
    inverse = 1 / product[0];
    for (int plane = 0; plane < count; ++plane) {
      for (int part = 0; part < kParts; ++part) {
        cut(table.planes[plane].weights[part], kLift, weights[plane][part]);
      }
    }
  }

  // Takes the multiple of M away, and adds the chunks with the error of each sum carried on.
  __device__ double Join(const double (&sums)[kChunks]) const {
    const double turns = rint(sums[0] * inverse);
    double high = fma(-turns, product[0], sums[0]);
    double low = 0;
#pragma unroll
    for (int chunk = 1; chunk < kChunks; ++chunk) {
      low += fma(-turns, product[chunk], sums[chunk]);
      const double sum = high + low;
      low -= sum - high;
      high = sum;
    }
    return high;
  }

  int count;
  double inverse;
  double product[kChunks];
  double weights[ResiduePlanes::kMaxPlanes][kParts][kChunks] = {};
};

// A thread takes four neighbouring places in each of its columns.
template <int kParts, int kChunks>
__global__ void __launch_bounds__(256, kParts == 1 ? 3 : 2)
    JoinKernel(ResiduePlanes from, LineScales rows, LineScales cols,
               residue::Blender<kParts> blender,
               const __grid_constant__ ChunkTable<kParts, kChunks> table) {
  constexpr int kBatch = 16;
  const Index place = (Index{blockIdx.x} * blockDim.x + threadIdx.x) * 4;
  if (place >= from.ld) return;
  const Index first_row = (place & ~Index{63}) | (place >> 3 & 6) | (place << 2 & 56);
  const auto row_of = [&](int byte) { return first_row + byte % 2 + byte / 2 * 8; };
  int shifts[4] = {};
#pragma unroll
  for (int byte = 0; byte < 4; ++byte) {
    if (row_of(byte) < from.rows) shifts[byte] = residue::ShiftOf(rows, row_of(byte));
  }
  const Index step = from.ld * from.cols;
  for (Index j = blockIdx.y * blockDim.y + threadIdx.y; j < from.cols;
       j += gridDim.y * blockDim.y) {
    const uint8_t* next = from.data + j * from.ld + place;
    const int exponent = -table.kUnit - residue::ShiftOf(cols, j);
    // A store may not pass the load before it, so C's elements would otherwise arrive one by one.
    for (int byte = 0; byte < 4 && row_of(byte) < from.rows && blender.reads(); byte += 2) {
      asm volatile("prefetch.L1 [%0];" ::"l"(blender.Source(row_of(byte), j)));
    }
    double sums[4][kParts][kChunks] = {};
#pragma unroll 1
    for (int first = 0; first < table.count; first += kBatch) {
      uint32_t loaded[kBatch];
#pragma unroll
      for (int k = 0; k < kBatch; ++k, next += step) {
        if (first + k < table.count) loaded[k] = *reinterpret_cast<const uint32_t*>(next);
      }
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        if (first + k >= table.count) break;
        for (int byte = 0; byte < 4; ++byte) {
          const double residue = __hiloint2double(0, __byte_perm(loaded[k], 0, 0x4440 + byte));
          for (int part = 0; part < kParts; ++part) {
            for (int chunk = 0; chunk < kChunks; ++chunk) {
              sums[byte][part][chunk] += residue * table.weights[first + k][part][chunk];
            }
          }
        }
      }
    }
#pragma unroll
    for (int byte = 0; byte < 4; ++byte) {
      if (row_of(byte) >= from.rows) break;
      double product[2] = {};
      for (int part = 0; part < kParts; ++part) {
        product[part] = ldexp(table.Join(sums[byte][part]), exponent - shifts[byte]);
      }
      blender.Store(row_of(byte), j, product);
    }
  }
}

template <int kParts, int kChunks>
void JoinAs(cudaStream_t stream, const ResidueSystem& system, const ResiduePlanes& sums,
            LineScales rows, LineScales cols, const Blend& result) {
  constexpr Index kColumnsOfAThread = 4;
  const Launch launch = Cover({sums.ld / 4, CeilDiv(sums.cols, kColumnsOfAThread)});
  JoinKernel<<<launch.grid, launch.block, 0, stream>>>(
      sums, rows, cols, residue::Blender<kParts>(result), ChunkTable<kParts, kChunks>(system));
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

void RebuildResidues(cudaStream_t stream, const ResidueSystem& system, const ResiduePlanes& sums,
                     LineScales rows, LineScales cols, const Blend& result) {
  residue::DispatchParts(result.to.type, [&]<int kParts>() {
    const auto join = WidthOf(system) <= 3 * kChunkBits ? JoinAs<kParts, 3> : JoinAs<kParts, 4>;
    join(stream, system, sums, rows, cols, result);
  });
}

}  // namespace tilewise::gpu
