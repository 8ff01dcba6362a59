// LU of a few tall columns with partial pivoting, and exchanges of rows.
#include <cooperative_groups.h>

#include "worker/device/cuda/launch_factors.h"
#include "worker/device/cuda/quotient.cuh"

namespace tilewise::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int kMaxGrid = 64;
constexpr int kMaxWidth = 32;
// The rest holds the kernel's other variables.
constexpr Index kMaxSlabBytes = kMaxSharedBytes - (3 << 10);

struct Candidate {
  double size;  // −1 for none
  int row;
};

// Of equal ones the first, as in LAPACK.
__device__ Candidate Better(Candidate x, Candidate y) {
  return y.size > x.size || (y.size == x.size && y.row < x.row) ? y : x;
}

__device__ Candidate BestOfWarp(Candidate mine) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    mine = Better(mine, {__shfl_xor_sync(kAllLanes, mine.size, distance),
                         __shfl_xor_sync(kAllLanes, mine.row, distance)});
  }
  return mine;
}

// What the blocks publish for one column. Two alternate, so that one barrier a column is enough.
template <typename E>
struct Election {
  Candidate candidates[kMaxGrid];
  E rows[kMaxGrid][kMaxWidth];
  E top[kMaxWidth];  // the row that gives way to the winner
};
static_assert(2 * sizeof(Election<Complex<double>>) <= kBoardBytes);

template <typename E>
struct Leaf {
  int rows;
  int cols;
  int slab_rows;  // of each block; at least `cols`
  bool cached;    // whether a slab fits in shared memory
  Matrix<E> a;
  Index first;
  double* pivots;
  Election<E>* elections;
};

template <typename E>
__global__ void __launch_bounds__(kThreads) LeafKernel(const Leaf<E> leaf) {
  extern __shared__ __align__(16) unsigned char cache[];
  __shared__ Candidate by_warp[kThreads / kWarp];
  __shared__ E pivot_row[kMaxWidth];
  const int me = threadIdx.x;
  const int top = blockIdx.x * leaf.slab_rows;
  const int height = min(leaf.slab_rows, leaf.rows - top);
  const Matrix<E> home{&leaf.a(top, 0), leaf.a.ld};
  const Matrix<E> slab =
      leaf.cached ? Matrix<E>{reinterpret_cast<E*>(cache), leaf.slab_rows} : home;
  const auto copy = [&](Matrix<E> from, Matrix<E> to) {
    for (int i = me; leaf.cached && i < height; i += kThreads) {
#pragma unroll 8
      for (int j = 0; j < leaf.cols; ++j) to(i, j) = from(i, j);
    }
  };

  copy(home, slab);
  for (int k = 0; k < leaf.cols; ++k) {
    Election<E>& election = leaf.elections[k % 2];
    Candidate best{-1, top};
    for (int i = me; i < height; i += kThreads) {
      const double size = double{fabs(Re(slab(i, k)))} + fabs(Im(slab(i, k)));
      if (top + i >= k) best = Better(best, {isnan(size) ? double{INFINITY} : size, top + i});
    }
    best = BestOfWarp(best);
    if (me % kWarp == 0) by_warp[me / kWarp] = best;
    __syncthreads();
    if (me < kWarp) {
      best = BestOfWarp(by_warp[me % (kThreads / kWarp)]);
      if (me == 0) election.candidates[blockIdx.x] = best;
      if (me < leaf.cols) election.rows[blockIdx.x][me] = slab(best.row - top, me);
      if (me < leaf.cols && top == 0) election.top[me] = slab(k, me);
    }
    cooperative_groups::this_grid().sync();

    if (me < kWarp) {
      for (int block = me; block < gridDim.x; block += kWarp) {
        best = Better(best, election.candidates[block]);
      }
      best = BestOfWarp(best);
      const int winner = best.row / leaf.slab_rows;
      if (me < leaf.cols) {
        pivot_row[me] = election.rows[winner][me];
        if (winner == blockIdx.x) slab(best.row - top, me) = election.top[me];
        if (top == 0) slab(k, me) = pivot_row[me];
      }
      if (me == 0 && top == 0) leaf.pivots[k] = static_cast<double>(leaf.first + best.row);
    }
    __syncthreads();
    if (LargestPart(pivot_row[k]) == 0) continue;
    for (int i = me; i < height; i += kThreads) {
      if (top + i <= k) continue;
      const E multiplier = slab(i, k) = Quotient(slab(i, k), pivot_row[k]);
      // Eight at a time, so that their loads overlap.
      for (int from = k + 1; from < leaf.cols; from += 8) {
        E values[8];
#pragma unroll
        for (int e = 0; e < 8; ++e) {
          const int j = min(from + e, leaf.cols - 1);
          values[e] = slab(i, j) - multiplier * pivot_row[j];
        }
#pragma unroll
        for (int e = 0; e < 8; ++e) {
          if (from + e < leaf.cols) slab(i, from + e) = values[e];
        }
      }
    }
  }
  copy(slab, home);
}

// So many exchanges touch at most twice as many rows, and one thread fills each of those.
constexpr int kSwaps = 128;
constexpr int kSwapColumns = 8;
constexpr Index kMaxSwapGrid = 1024;

template <typename E>
__global__ void __launch_bounds__(2 * kSwaps)
    SwapKernel(int count, const double* pivots, Index first, Index cols, Matrix<E> a) {
  __shared__ int partners[kSwaps];
  const int me = threadIdx.x % kSwaps;
  for (int done = 0; done < count; done += kSwaps) {
    const int swaps = min(int{kSwaps}, count - done);
    __syncthreads();
    if (threadIdx.x < swaps) partners[me] = static_cast<int>(pivots[done + me] - first);
    __syncthreads();
    const int to = me >= swaps ? -1 : threadIdx.x < kSwaps ? done + me : partners[me];
    int from = to;
    for (int i = swaps - 1; i >= 0; --i) {
      from = from == done + i ? partners[i] : from == partners[i] ? done + i : from;
    }
    for (Index col = Index{blockIdx.x} * kSwapColumns; col < cols;
         col += Index{gridDim.x} * kSwapColumns) {
      E values[kSwapColumns] = {};
#pragma unroll
      for (int c = 0; c < kSwapColumns; ++c) {
        if (from != to && col + c < cols) values[c] = a(from, col + c);
      }
      __syncthreads();
#pragma unroll
      for (int c = 0; c < kSwapColumns; ++c) {
        if (from != to && col + c < cols) a(to, col + c) = values[c];
      }
    }
  }
}

}  // namespace

void FactorLuLeaf(cudaStream_t stream, void* board, View leaf, Index first, View pivots) {
  int device = 0;
  int processors = 1;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, device);
  const Index slab_rows =
      CeilDiv(CeilDiv(leaf.rows, std::min(processors, int{kMaxGrid})), kThreads) * kThreads;
  const Index slab_bytes = slab_rows * leaf.cols * SizeOf(leaf.type);
  Dispatch(leaf.type, [&]<Scalar T>() {
    using E = Native<T>;
    Leaf<E> work{static_cast<int>(leaf.rows),
                 static_cast<int>(leaf.cols),
                 static_cast<int>(slab_rows),
                 slab_bytes <= kMaxSlabBytes,
                 Output<T>(leaf),
                 first,
                 pivots.as<double>(),
                 static_cast<Election<E>*>(board)};
    void* arguments[] = {&work};
    cudaFuncSetAttribute(LeafKernel<E>, cudaFuncAttributeMaxDynamicSharedMemorySize, kMaxSlabBytes);
    cudaLaunchCooperativeKernel(LeafKernel<E>, CeilDiv(leaf.rows, slab_rows), kThreads, arguments,
                                work.cached ? slab_bytes : 0, stream);
  });
}

void SwapRows(cudaStream_t stream, ConstView pivots, Index first, View a) {
  const Index grid = std::min(CeilDiv(a.cols, kSwapColumns), Index{kMaxSwapGrid});
  Dispatch(a.type, [&]<Scalar T>() {
    SwapKernel<<<grid, 2 * kSwaps, 0, stream>>>(static_cast<int>(pivots.rows), pivots.as<double>(),
                                                first, a.cols, Output<T>(a));
  });
}

}  // namespace tilewise::gpu
