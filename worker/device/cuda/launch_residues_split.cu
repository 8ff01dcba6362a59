// From floating-point lines to planes of bytes.
#include "worker/device/cuda/launch.cuh"
#include "worker/device/cuda/launch_residues.h"
#include "worker/device/residue_math.h"

namespace tilewise::gpu {
namespace {

// A block takes a tile of kLines×kLength, and a thread kEach consecutive elements of one line.
constexpr int kLines = PaddedLines(1);
constexpr int kLength = PaddedLength(1);
constexpr int kEach = 8;
constexpr int kThreads = kLines * kLength / kEach;

struct Tiling {
  explicit Tiling(const BytePlanes& to)
      : data(to.data), ld(PaddedLength(to.length)), plane_bytes(to.plane_bytes()) {}

  __device__ Index first_line() const { return blockIdx.x / (ld / kLength) * kLines; }
  __device__ Index first() const { return blockIdx.x % (ld / kLength) * kLength; }
  __device__ Index my_line() const { return first_line() + threadIdx.x / (kLength / kEach); }
  __device__ Index my_first() const { return first() + threadIdx.x % (kLength / kEach) * kEach; }
  unsigned blocks() const { return plane_bytes / (kLines * kLength); }

  // Takes the low byte of each value.
  __device__ static void Store(const uint32_t (&values)[kEach], int8_t* to) {
    const auto pack = [](const uint32_t* four) {
      return __byte_perm(__byte_perm(four[0], four[1], 0x40), __byte_perm(four[2], four[3], 0x40),
                         0x5410);
    };
    *reinterpret_cast<uint2*>(to) = make_uint2(pack(values), pack(values + 4));
  }

  int8_t* data;
  Index ld;
  int64_t plane_bytes;
};

// Reads along memory, whichever way the lines lie, and hands each thread its elements.
template <int kParts, typename Position>
__device__ void LoadTile(const residue::Elements<kParts>& elements, const Tiling& tiling,
                         Position position, double (&mine)[kEach][kParts]) {
  // These strides keep both phases free of bank conflicts.
  constexpr int kStride = kLength / kEach + 2;
  __shared__ double tile[kParts][kLines][kEach * kStride + 1];
  const bool along = elements.set.step == 1;
  const Index first_line = tiling.first_line();
  const Index first = tiling.first();
  const auto line_of = [&](int index) { return along ? index / kLength : index % kLines; };
  const auto place_of = [&](int index) { return along ? index % kLength : index / kLines; };
#pragma unroll
  for (int turn = 0; turn < kEach; ++turn) {
    const int index = turn * kThreads + threadIdx.x;
    for (int part = 0; part < kParts; ++part) {
      mine[turn][part] =
          elements(first_line + line_of(index), position(first + place_of(index)), part);
    }
  }
#pragma unroll
  for (int turn = 0; turn < kEach; ++turn) {
    const int index = turn * kThreads + threadIdx.x;
    const int i = place_of(index);
    for (int part = 0; part < kParts; ++part) {
      tile[part][line_of(index)][i % kEach * kStride + i / kEach] = mine[turn][part];
    }
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    for (int part = 0; part < kParts; ++part) {
      mine[i][part] = tile[part][threadIdx.x / (kLength / kEach)]
                          [i * kStride + threadIdx.x % (kLength / kEach)];
    }
  }
}

template <int kParts, int kWords>
__global__ void __launch_bounds__(kThreads)
    SplitKernel(residue::Elements<kParts> elements, LineScales scales, Tiling tiling,
                const __grid_constant__ residue::SplitTable table) {
  double mine[kEach][kParts];
  LoadTile(elements, tiling, [](Index i) { return i; }, mine);
  const Index line = tiling.my_line();
  const int shift = line < elements.set.lines ? residue::ShiftOf(scales, line) : 0;
  uint32_t words[kEach][kParts][kWords];
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    for (int part = 0; part < kParts; ++part)
      residue::ToWords(mine[i][part], shift, words[i][part]);
  }
  int8_t* to = tiling.data + line * tiling.ld + tiling.my_first();
#pragma unroll 1
  for (int plane = 0; plane < table.count; ++plane, to += tiling.plane_bytes) {
    uint32_t residues[kEach];
#pragma unroll
    for (int i = 0; i < kEach; ++i) residues[i] = ResidueOf(words[i], table.planes[plane]);
    Tiling::Store(residues, to);
  }
}

template <int kParts>
__global__ void __launch_bounds__(kThreads)
    GaugeKernel(residue::Elements<kParts> elements, const double* norms, Tiling tiling) {
  const Index length = elements.set.length;
  double mine[kEach][kParts];
  LoadTile(elements, tiling, [&](Index i) { return residue::SampleAt(i, length); }, mine);
  const Index line = tiling.my_line();
  const Index first = tiling.my_first();
  const double factor = line < elements.set.lines ? residue::GaugeFactor(norms[line], length) : 0;
  uint32_t sizes[kEach];
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    const int8_t size = residue::Gauge(mine[i][0], kParts == 2 ? mine[i][kParts - 1] : 0, factor);
    sizes[i] = first + i < residue::SampleCount(length) ? size : 0;
  }
  Tiling::Store(sizes, tiling.data + line * tiling.ld + first);
}

// Numbers that are not negative are ordered as their bits are.
__device__ void Raise(double* to, double value) {
  if (value > *to) atomicMax(reinterpret_cast<unsigned long long*>(to), residue::BitsOf(value));
}

// A line's elements are dealt in turn to `slices` threads.
template <int kParts>
__global__ void MeasureKernel(residue::Elements<kParts> elements, Shape threads, double* largest,
                              double* fineness) {
  const bool along = elements.set.step == 1;
  const Index slices = along ? threads.rows : threads.cols;
  ForEach(threads.rows, threads.cols, [&](Index row, Index col) {
    const Index line = along ? col : row;
    double size = 0;
    double fine = 0;
#pragma unroll 4
    for (Index i = along ? row : col; i < elements.set.length; i += slices) {
      elements.Measure(line, i, size, fine);
    }
    Raise(largest + line, size);
    Raise(fineness + line, fine);
  });
}

// A block takes kLines lines, each of which is dealt in turn to kSlices threads.
constexpr int kSlices = 32;

template <typename E>
__global__ void __launch_bounds__(kLines* kSlices)
    NormsKernel(LineSet lines, double* norms, double* unevenness) {
  constexpr int kBatch = 64 / sizeof(E);
  __shared__ double2 parts[kLines][kSlices + 1];
  const bool along = lines.step == 1;
  const int slot = along ? threadIdx.x / kSlices : threadIdx.x % kLines;
  const int slice = along ? threadIdx.x % kSlices : threadIdx.x / kLines;
  const Index line = Index{blockIdx.x} * kLines + slot;
  const E* const elements = reinterpret_cast<const E*>(lines.data) + line * lines.line_step;
  residue::LineSums sums;
  for (Index first = slice; line < lines.lines && first < lines.length; first += kBatch * kSlices) {
    E loaded[kBatch] = {};
#pragma unroll
    for (int k = 0; k < kBatch; ++k) {
      if (const Index i = first + k * kSlices; i < lines.length)
        loaded[k] = elements[i * lines.step];
    }
#pragma unroll
    for (const E x : loaded) {
      if constexpr (std::is_floating_point_v<E>) {
        sums.Add(x);
      } else {
        sums.Add(x.re, x.im);
      }
    }
  }
  parts[slot][slice] = {sums.squares, sums.sizes};
  __syncthreads();
  if (slice > 0 || line >= lines.lines) return;
  for (int other = 1; other < kSlices; ++other) {
    sums.squares += parts[slot][other].x;
    sums.sizes += parts[slot][other].y;
  }
  norms[line] = sqrt(sums.squares);
  Raise(unevenness, sums.Unevenness(lines.length));
}

template <int kParts, int kWords>
void SplitAs(cudaStream_t stream, const LineSet& lines, LineScales scales,
             const ResidueSystem& system, Tiling tiling) {
  SplitKernel<kParts, kWords><<<tiling.blocks(), kThreads, 0, stream>>>(
      residue::Elements<kParts>(lines), scales, tiling, residue::SplitTable(system, kWords));
}

}  // namespace

void TakeLineNorms(cudaStream_t stream, const LineSet& lines, double* norms, double* unevenness) {
  Dispatch(lines.type, [&]<Scalar T>() {
    NormsKernel<Native<T>>
        <<<CeilDiv(lines.lines, kLines), kLines * kSlices, 0, stream>>>(lines, norms, unevenness);
  });
}

void MeasureLines(cudaStream_t stream, const LineSet& lines, double* largest, double* fineness) {
  const Index slices = CeilDiv(lines.length, 64);
  const Shape threads = lines.step == 1 ? Shape{slices, lines.lines} : Shape{lines.lines, slices};
  const Launch launch = Cover(threads);
  residue::DispatchParts(lines.type, [&]<int kParts>() {
    MeasureKernel<<<launch.grid, launch.block, 0, stream>>>(residue::Elements<kParts>(lines),
                                                            threads, largest, fineness);
  });
}

void GaugeLines(cudaStream_t stream, const LineSet& lines, const double* norms,
                const BytePlanes& to) {
  const Tiling tiling(to);
  residue::DispatchParts(lines.type, [&]<int kParts>() {
    GaugeKernel<<<tiling.blocks(), kThreads, 0, stream>>>(residue::Elements<kParts>(lines), norms,
                                                          tiling);
  });
}

void SplitLines(cudaStream_t stream, const LineSet& lines, LineScales scales,
                const ResidueSystem& system, const BytePlanes& to) {
  residue::DispatchWords(residue::WordsFor(std::log2(scales.reach)), [&]<int kWords>() {
    const auto split = IsComplex(lines.type) ? SplitAs<2, kWords> : SplitAs<1, kWords>;
    split(stream, lines, scales, system, Tiling(to));
  });
}

}  // namespace tilewise::gpu
