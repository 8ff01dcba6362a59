// Applies a group of the chase's reflectors to the rows of y, on the tensor cores and in float64.
//
// Eight sweeps make a block I − W·Vᴴ that reaches only width + 7 columns, so few flops are wasted. A
// warp keeps that window of 16 rows in registers, and slides it to the left by 8 columns for each
// block. The window is both the first factor of y·V and the accumulator of y − (y·V)·Wᴴ.
#include <cuda_pipeline.h>

#include "worker/device/cuda/arithmetic.cuh"
#include "worker/device/cuda/launch_spectral.h"

namespace tilewise::gpu {
namespace {

constexpr int kBlock = 8;
constexpr int kWarpRows = 16;
constexpr int kMostWarps = 8;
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
  static constexpr int kFactorPairs = kTiles * kParts<E> * kWarp;
  static constexpr int kBlockPairs = 4 * kFactorPairs;
};

// One warp for each block and step: w_c = τ·(v_c − W·Vᴴ·v_c).
template <typename E, int kWidth>
__global__ void __launch_bounds__(2 * kWarp)
    PrepareKernel(Matrix<const E> group, int columns, double* prepared) {
  using S = Sizes<E, kWidth>;
  using W = Wide<E>;
  constexpr int kRows = kWidth + kBlock;
  constexpr int kPerLane = (kRows + kWarp - 1) / kWarp;
  const int lane = threadIdx.x % kWarp;
  const int step = threadIdx.x / kWarp;
  double* const out = prepared + (Index{blockIdx.x} * 2 + step) * 4 * S::kFactorPairs;
  const auto store = [&](int factor, int tile, int slot, W value) {
    double* const to = out + 2 * (factor * S::kFactorPairs + tile * kParts<E> * kWarp) + slot;
    to[0] = Re(value);
    if (kParts<E> == 2) to[2 * kWarp] = Im(value);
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
      const int i = lane + k * kWarp - c;
      w[c][k] = v[c][k] = i > 0 && i < kWidth ? stored(i) : Make<W>(i == 0 ? 1 : 0);
    }
#pragma unroll
    for (int a = 0; a < c; ++a) {
      W overlap{};
#pragma unroll
      for (int k = 0; k < kPerLane; ++k) overlap = overlap + Conj(v[a][k]) * v[c][k];
      overlap = WarpSum(overlap);
#pragma unroll
      for (int k = 0; k < kPerLane; ++k) w[c][k] = w[c][k] - w[a][k] * overlap;
    }
    const W tau = stored(0);
#pragma unroll
    for (int k = 0; k < kPerLane; ++k) {
      w[c][k] = tau * w[c][k];
      const int row = lane + k * kWarp;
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
#if __CUDA_ARCH__ >= 900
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
    const double2 im = b[kWarp];
    MultiplyAdd(a.part[1], {-im.x, -im.y}, sum.part[0]);
    MultiplyAdd(a.part[0], im, sum.part[1]);
  }
}

// A warp's rows of y, as tiles of 8 columns. What lies outside y is 0.
template <typename E>
struct WarpRows {
  __device__ __forceinline__ E* Place(int tile, int i) const {
    const int lane = threadIdx.x % kWarp;
    const int row = first + lane / 4 + i / 2 * 8;
    const int col = tile * kBlock + lane % 4 * 2 + i % 2;
    return row < rows && col >= 0 && col < cols ? &y(row, col) : nullptr;
  }

  __device__ __forceinline__ void Fetch(int tile, E (&to)[4]) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const E* const from = Place(tile, i);
      to[i] = from ? *from : E{};
    }
  }

  __device__ __forceinline__ static Tile<E> Widened(const E (&from)[4]) {
    Tile<E> tile;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      tile.part[kParts<E> - 1].at[i] = Im(from[i]);
      tile.part[0].at[i] = Re(from[i]);
    }
    return tile;
  }

  __device__ __forceinline__ void Store(int tile, const Tile<E>& from) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (E* const to = Place(tile, i)) {
        *to = Make<E>(from.part[0].at[i], from.part[kParts<E> - 1].at[i]);
      }
    }
  }

  Matrix<E> y;
  int rows;
  int cols;
  int first;
};

template <typename E, int kWidth>
__global__ void __launch_bounds__(kMostWarps* kWarp, 1)
    UndoKernel(const double2* __restrict__ prepared, Matrix<E> y, int rows, int cols) {
  using S = Sizes<E, kWidth>;
  constexpr int kWindow = 2 * S::kTiles - 1;
  constexpr int kTilePairs = kParts<E> * kWarp;
  extern __shared__ double2 staged[];
  const auto stage = [&](int block) {
    for (int i = threadIdx.x; block >= 0 && i < S::kBlockPairs; i += blockDim.x) {
      __pipeline_memcpy_async(staged + block % kStages * S::kBlockPairs + i,
                              prepared + Index{block} * S::kBlockPairs + i, sizeof(double2));
    }
    __pipeline_commit();
  };
  const int warp = (blockIdx.x * blockDim.x + threadIdx.x) / kWarp;
  const WarpRows<E> mine{y, rows, cols, warp * kWarpRows};
  const int last = (cols - 1) / kBlock;
  Tile<E> window[kWindow];
  E coming[4];
  mine.Fetch(last, coming);
  for (int ahead = 0; ahead < kStages - 1; ++ahead) stage(last - ahead);
  for (int block = last; block >= 0; --block) {
    mine.Store(block + kWindow, window[kWindow - 1]);
#pragma unroll
    for (int tile = kWindow - 1; tile > 0; --tile) window[tile] = window[tile - 1];
    window[0] = mine.Widened(coming);
    mine.Fetch(block - 1, coming);
    __pipeline_wait_prior(kStages - 2);
    __syncthreads();
    stage(block - (kStages - 1));
#pragma unroll
    for (int step = 0; step < 2; ++step) {
      const double2* const v = staged + block % kStages * S::kBlockPairs +
                               2 * step * S::kFactorPairs + threadIdx.x % kWarp;
      Tile<E>* const reached = window + step * (S::kTiles - 1);
      Tile<E> projection;
#pragma unroll
      for (int tile = S::kTiles - 1; tile >= 0; --tile) {
        MultiplyAdd(reached[tile], v + tile * kTilePairs, projection);
      }
#pragma unroll
      for (int tile = S::kTiles - 1; tile >= 0; --tile) {
        MultiplyAdd(projection, v + S::kFactorPairs + tile * kTilePairs, reached[tile]);
      }
    }
  }
#pragma unroll
  for (int tile = 0; tile < kWindow; ++tile) mine.Store(tile, window[tile]);
}

template <Scalar T, int kWidth>
void Undo(cudaStream_t stream, ConstView group, View y, View workspace) {
  using E = Native<T>;
  constexpr int kBytes = kStages * Sizes<E, kWidth>::kBlockPairs * sizeof(double2);
  auto* const prepared = reinterpret_cast<double*>(workspace.data);
  PrepareKernel<E, kWidth><<<CeilDiv(group.cols, kBlock), 2 * kWarp, 0, stream>>>(
      Input<T>(group), static_cast<int>(group.cols), prepared);
  // Few rows are spread over more multiprocessors.
  const Index warps = y.rows > 8192 ? kMostWarps : kMostWarps / 2;
  cudaFuncSetAttribute(UndoKernel<E, kWidth>, cudaFuncAttributeMaxDynamicSharedMemorySize, kBytes);
  UndoKernel<E, kWidth><<<CeilDiv(y.rows, warps * kWarpRows), warps * kWarp, kBytes, stream>>>(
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
