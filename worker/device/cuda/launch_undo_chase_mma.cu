// Applies a group of the chase's reflectors to the rows of y, in float64 and on NVIDIA's tensor
// cores.
//
// Eight sweeps make a block I − W·Vᴴ that reaches only width + 7 columns, so few flops are wasted.
// A gang keeps that window of 16 rows in registers, and slides it to the left by 8 columns for each
// block. The window is both the first factor of y·V and the accumulator of y − (y·V)·Wᴴ.
#include <cuda_pipeline.h>

#include "worker/device/cuda/arithmetic.cuh"
#include "worker/device/cuda/launch_spectral.h"

namespace tilewise::gpu {
namespace {

constexpr int kBlock = 8;
constexpr int kGangRows = 16;
constexpr int kThreads = 128;
constexpr int kStages = 3;

template <typename E>
constexpr int kParts = std::is_same_v<E, Part<E>> ? 1 : 2;
template <typename E>
using Wide = std::conditional_t<kParts<E> == 1, double, Complex<double>>;

// A prepared block is these 8×8 tiles: for each of the two steps, those of V and then those of −Wᴴ,
// each in its real and imaginary part. Lane 4g + t reads the entries (2t, g) and (2t + 1, g).
template <typename E, int kWidth>
struct Sizes {
  static constexpr int kTiles = kWidth / kBlock + 1;
  static constexpr int kFactorPairs = kTiles * kParts<E> * kGang;
  static constexpr int kBlockPairs = 4 * kFactorPairs;
};

// One gang for each block and step: w_c = τ·(v_c − W·Vᴴ·v_c).
template <typename E, int kWidth>
__global__ void __launch_bounds__(2 * kGang)
    PrepareKernel(Matrix<const E> group, int columns, double* prepared) {
  using S = Sizes<E, kWidth>;
  using W = Wide<E>;
  constexpr int kRows = kWidth + kBlock;
  constexpr int kPerLane = (kRows + kGang - 1) / kGang;
  const int lane = threadIdx.x % kGang;
  const int step = threadIdx.x / kGang;
  double* const out = prepared + (Index{blockIdx.x} * 2 + step) * 4 * S::kFactorPairs;
  const auto store = [&](int factor, int tile, int slot, W value) {
    double* const to = out + 2 * (factor * S::kFactorPairs + tile * kParts<E> * kGang) + slot;
    to[0] = Re(value);
    if (kParts<E> == 2) to[2 * kGang] = Im(value);
  };
  W v[kBlock][kPerLane];
  W w[kBlock][kPerLane];
#pragma unroll
  for (int c = 0; c < kBlock; ++c) {
    const int column = blockIdx.x * kBlock + c;
    const auto stored = [&](int i) {
      const E entry = column < columns ? group(step * kWidth + i, column) : E{};
      return Make<W>(Re(entry), Im(entry));
    };
#pragma unroll
    for (int k = 0; k < kPerLane; ++k) {
      const int i = lane + k * kGang - c;
      w[c][k] = v[c][k] = i > 0 && i < kWidth ? stored(i) : Make<W>(i == 0 ? 1 : 0);
    }
#pragma unroll
    for (int a = 0; a < c; ++a) {
      W overlap{};
#pragma unroll
      for (int k = 0; k < kPerLane; ++k) overlap = overlap + Conj(v[a][k]) * v[c][k];
      overlap = WarpSum<kGang>(overlap);
#pragma unroll
      for (int k = 0; k < kPerLane; ++k) w[c][k] = w[c][k] - w[a][k] * overlap;
    }
    const W tau = stored(0);
#pragma unroll
    for (int k = 0; k < kPerLane; ++k) {
      w[c][k] = tau * w[c][k];
      const int row = lane + k * kGang;
      if (row >= kRows) continue;
      store(0, row / kBlock, c * kBlock + row % kBlock, v[c][k]);
      store(1, row / kBlock, row % kBlock * kBlock + c, W{} - Conj(w[c][k]));
    }
  }
}

// A 16×8 real matrix. Lane 4g + t has the columns 2t and 2t + 1 of the rows g and g + 8.
struct Fragment {
  double at[4] = {};
};

// sum += a·b. The instruction wants a's columns t and t + 4 from a lane. It gets 2t and 2t + 1, and
// b's rows in the same order, so that a sum can be the next factor without moving.
__device__ __forceinline__ void MultiplyAdd(const Fragment& a, double2 b, Fragment& sum) {
#ifdef __HIP__
  // The same in plain arithmetic, two of a's columns at a time.
  const int lane = threadIdx.x % kGang;
#pragma unroll 1
  for (int t = 0; t < 4; ++t) {
    double left[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) left[i] = FromLane<kGang>(a.at[i], lane / 4 * 4 + t);
#pragma unroll
    for (int j = 0; j < 2; ++j) {
      const int holder = 4 * (lane % 4 * 2 + j) + t;
      const double even = FromLane<kGang>(b.x, holder);
      const double odd = FromLane<kGang>(b.y, holder);
      sum.at[j] += left[0] * even + left[1] * odd;
      sum.at[2 + j] += left[2] * even + left[3] * odd;
    }
  }
#elif __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+d"(sum.at[0]), "+d"(sum.at[1]), "+d"(sum.at[2]), "+d"(sum.at[3])
      : "d"(a.at[0]), "d"(a.at[2]), "d"(a.at[1]), "d"(a.at[3]), "d"(b.x), "d"(b.y));
#else
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(sum.at[i / 2 * 2]), "+d"(sum.at[i / 2 * 2 + 1])
        : "d"(a.at[i]), "d"(i % 2 == 0 ? b.x : b.y));
  }
#endif
}

template <typename E>
struct Tile {
  Fragment part[kParts<E>];
};

template <typename E>
__device__ __forceinline__ void MultiplyAdd(const Tile<E>& a, const double2* b, Tile<E>& sum) {
  const double2 re = b[0];
#pragma unroll
  for (int p = 0; p < kParts<E>; ++p) MultiplyAdd(a.part[p], re, sum.part[p]);
  if constexpr (kParts<E> == 2) {
    const double2 im = b[kGang];
    MultiplyAdd(a.part[1], {-im.x, -im.y}, sum.part[0]);
    MultiplyAdd(a.part[0], im, sum.part[1]);
  }
}

// A lane's part of one tile of y, which moves to the left. What lies outside y is 0.
template <typename E>
class Cursor {
 public:
  __device__ Cursor(Matrix<E> y, int rows, int cols, int tile)
      : row_((blockIdx.x * kThreads + threadIdx.x) / kGang * kGangRows + threadIdx.x % kGang / 4),
        col_(tile * kBlock + threadIdx.x % 4 * 2),
        rows_(rows),
        cols_(cols),
        place_{&y(row_, col_), y.ld} {}

  __device__ __forceinline__ void Fetch(E (&to)[4]) {
#pragma unroll
    for (int i = 0; i < 4; ++i) to[i] = Inside(i) ? place_(i / 2 * 8, i % 2) : E{};
    Move();
  }

  __device__ __forceinline__ void Store(const Tile<E>& from) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const E entry = Make<E>(from.part[0].at[i], from.part[kParts<E> - 1].at[i]);
      if (Inside(i)) place_(i / 2 * 8, i % 2) = entry;
    }
    Move();
  }

 private:
  __device__ bool Inside(int i) const {
    return (row_ + i / 2 * 8 < rows_) & (static_cast<unsigned>(col_ + i % 2) < cols_);
  }
  __device__ void Move() {
    col_ -= kBlock;
    place_.data -= kBlock * place_.ld;
  }

  const int row_;
  int col_;
  const int rows_;
  const unsigned cols_;
  Matrix<E> place_;
};

// The loop has no branch, so that loads, stores and moves can hide between the products.
template <typename E, int kWidth>
__global__ void __launch_bounds__(kThreads, 2)
    UndoKernel(const double2* __restrict__ prepared, Matrix<E> y, int rows, int cols) {
  using S = Sizes<E, kWidth>;
  constexpr int kWindow = 2 * S::kTiles - 1;
  constexpr int kTilePairs = kParts<E> * kGang;
  extern __shared__ double2 staged[];
  const auto stage = [&](int block, int slot) {
    const double2* const from = prepared + Index{max(block, 0)} * S::kBlockPairs + threadIdx.x;
    double2* const to = staged + slot * S::kBlockPairs + threadIdx.x;
#pragma unroll
    for (int i = 0; i < S::kBlockPairs; i += kThreads) {
      if (i + kThreads <= S::kBlockPairs || i + threadIdx.x < S::kBlockPairs) {
        __pipeline_memcpy_async(to + i, from + i, sizeof(double2));
      }
    }
    __pipeline_commit();
  };
  const int last = (cols - 1) / kBlock;
  Cursor<E> entering(y, rows, cols, last);
  Cursor<E> leaving(y, rows, cols, last + kWindow - 1);
  Tile<E> window[kWindow];
  E coming[4];
  entering.Fetch(coming);
  for (int ahead = 0; ahead < kStages - 1; ++ahead) stage(last - ahead, ahead);
#pragma unroll 2
  for (int block = last, slot = 0; block >= 0; --block, slot = (slot + 1) % kStages) {
    __pipeline_wait_prior(kStages - 2);
    __syncthreads();
    const double2* const tiles = staged + slot * S::kBlockPairs + threadIdx.x % kGang;
    const auto factor = [&](int step, int which, int tile) {
      return tiles + (2 * step + which) * S::kFactorPairs + tile * kTilePairs;
    };
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      window[0].part[kParts<E> - 1].at[i] = Im(coming[i]);
      window[0].part[0].at[i] = Re(coming[i]);
    }
    entering.Fetch(coming);
    // The two steps share only the middle tile, so their sums grow side by side.
    constexpr int kMiddle = S::kTiles - 1;
    Tile<E> projections[2];
#pragma unroll
    for (int tile = kMiddle; tile >= 0; --tile) {
      MultiplyAdd(window[tile], factor(0, 0, tile), projections[0]);
      if (tile > 0) MultiplyAdd(window[kMiddle + tile], factor(1, 0, tile), projections[1]);
    }
    MultiplyAdd(projections[0], factor(0, 1, kMiddle), window[kMiddle]);
    MultiplyAdd(window[kMiddle], factor(1, 0, 0), projections[1]);
#pragma unroll
    for (int tile = kMiddle - 1; tile >= 0; --tile) {
      MultiplyAdd(projections[0], factor(0, 1, tile), window[tile]);
    }
#pragma unroll
    for (int tile = kMiddle; tile >= 0; --tile) {
      MultiplyAdd(projections[1], factor(1, 1, tile), window[kMiddle + tile]);
    }
    stage(block - (kStages - 1), (slot + kStages - 1) % kStages);
    leaving.Store(window[kWindow - 1]);
#pragma unroll
    for (int tile = kWindow - 1; tile > 0; --tile) window[tile] = window[tile - 1];
  }
  __pipeline_wait_prior(0);
#pragma unroll
  for (int tile = kWindow - 1; tile > 0; --tile) leaving.Store(window[tile]);
}

template <Scalar T, int kWidth>
void Undo(cudaStream_t stream, ConstView group, View y, View workspace) {
  using E = Native<T>;
  constexpr int kBytes = kStages * Sizes<E, kWidth>::kBlockPairs * sizeof(double2);
  static_assert(kBytes <= kMaxSharedBytes);
  auto* const prepared = reinterpret_cast<double*>(workspace.data);
  PrepareKernel<E, kWidth><<<CeilDiv(group.cols, kBlock), 2 * kGang, 0, stream>>>(
      Input<T>(group), static_cast<int>(group.cols), prepared);
  cudaFuncSetAttribute(UndoKernel<E, kWidth>, cudaFuncAttributeMaxDynamicSharedMemorySize, kBytes);
  UndoKernel<E, kWidth>
      <<<CeilDiv(y.rows, kThreads / kGang * kGangRows), kThreads, kBytes, stream>>>(
          reinterpret_cast<const double2*>(prepared), Output<T>(y), static_cast<int>(y.rows),
          static_cast<int>(y.cols));
}

}  // namespace

void UndoChase(cudaStream_t stream, ConstView group, View y, View workspace) {
  Dispatch(y.type, [&]<Scalar T>() {
    group.rows == 2 * kBlock ? Undo<T, kBlock>(stream, group, y, workspace)
                             : Undo<T, kLeaf<Native<T>>>(stream, group, y, workspace);
  });
}

}  // namespace tilewise::gpu
