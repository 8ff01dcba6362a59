// Cholesky of a diagonal block, and the substitution below it, in one launch each: every launch
// beside a large product waits for a multiprocessor to come free.
//
// In the first, thread blocks draw the tiles of the lower triangle in column order, and a tile
// waits only for tiles drawn before it. So the kernel ends however few blocks run at once.
#include "worker/device/cuda/arithmetic.cuh"
#include "worker/device/cuda/launch_factors.h"

namespace tilewise::gpu {
namespace {

// A block is kSide × kSide threads.
constexpr int kSide = 16;
constexpr int kThreads = kSide * kSide;
// Enough to keep ahead of the diagonal. The other multiprocessors stay with the trailing update.
constexpr int kMaxGrid = 32;

// Of the narrowest tiles, along one side.
constexpr int kMaxTiles = kMaxCholeskyOrder / kLeaf<Complex<double>>;

struct Board {
  int next_tile;
  int finished[kMaxTiles][kMaxTiles];
};
static_assert(sizeof(Board) <= kBoardBytes);

template <typename E>
struct TileMemory {
  E columns[kLeaf<E>][kLeaf<E>];  // [column][row]
  E current[2][kLeaf<E>];
  Part<E> reciprocals[kLeaf<E>];
  int drawn;
};

__device__ float InverseRoot(float x) { return 1 / sqrtf(x); }
__device__ double InverseRoot(double x) { return rsqrt(x); }

// X·Lᴴ = A for the `rows` rows of A, which X replaces. In a factorization X is L itself.
template <typename E>
struct System {
  int rows;
  int n;
  Matrix<E> a;
  Matrix<const E> lower;
  Board* board;  // null if L is finished
};

// Tile (i, j), in registers: X[i, j] = (A[i, j] − Σ X[i, k]·L[j, k]ᴴ)·L[j, j]⁻ᴴ.
template <typename E, bool kFactoring>
class Tile {
 public:
  __device__ Tile(const System<E>& system, TileMemory<E>& memory, int i, int j)
      : system_(system), memory_(memory), i_(i), j_(j) {}

  __device__ __forceinline__ void Run() {
    ForStored([](E& mine, const E& stored, bool) { mine = stored; });
    for (int k = 0; k < j_; ++k) Subtract(k);
    if (kFactoring && i_ == j_) {
      Eliminate<true>();
    } else {
      Await(j_, j_);
      Load<kEdge>(system_.lower, system_.n, j_, j_ * kEdge, 0);
      __syncthreads();
      if (const int c = threadIdx.x; c < kEdge) {
        memory_.reciprocals[c] = 1 / Re(memory_.columns[c][c]);
      }
      Eliminate<false>();
    }
    ForStored([](const E& mine, E& stored, bool pivot) {
      stored = pivot ? Make<E>(Re(mine) > 0 ? sqrt(Re(mine)) : Re(mine)) : mine;
    });
    __syncthreads();
    if (kFactoring && threadIdx.x == 0) {
      __threadfence();
      *Flag(i_, j_) = 1;
    }
  }

 private:
  static constexpr int kEdge = kLeaf<E>;
  static constexpr int kHalf = kEdge / 2;
  static constexpr int kEach = kEdge / kSide;

  __device__ static int Row(int r) { return threadIdx.x % kSide + r * kSide; }
  __device__ static int Col(int c) { return threadIdx.x / kSide + c * kSide; }

  __device__ volatile int* Flag(int i, int j) const { return &system_.board->finished[i][j]; }

  __device__ void Await(int i, int k) const {
    if (!kFactoring) return;
    if (threadIdx.x == 0) {
      while (*Flag(i, k) == 0 || *Flag(j_, k) == 0) {
      }
      __threadfence();
    }
    __syncthreads();
  }

  template <typename Visitor>
  __device__ __forceinline__ void ForStored(Visitor visit) {
#pragma unroll
    for (int c = 0; c < kEach; ++c) {
#pragma unroll
      for (int r = 0; r < kEach; ++r) {
        const int row = i_ * kEdge + Row(r);
        const int col = j_ * kEdge + Col(c);
        if (row < system_.rows && (kFactoring ? col <= row : col < system_.n)) {
          visit(mine_[r][c], system_.a(row, col), kFactoring && row == col);
        }
      }
    }
  }

  // Copies the rows of tile row i in kCount columns from `first` on to shared memory, from `slot`.
  template <int kCount>
  __device__ __forceinline__ void Load(Matrix<const E> from, int rows, int i, int first, int slot) {
    constexpr int kStride = kThreads / kEdge;
    const int r = threadIdx.x % kEdge;
    const int c = threadIdx.x / kEdge;
    const int row = i * kEdge + r;
    E values[kCount / kStride];
#pragma unroll
    for (int e = 0; e < kCount / kStride; ++e) {
      const int col = first + c + e * kStride;
      values[e] = row < rows && col < system_.n ? from(row, col) : E{};
    }
#pragma unroll
    for (int e = 0; e < kCount / kStride; ++e)
      memory_.columns[slot + c + e * kStride][r] = values[e];
  }

  __device__ __forceinline__ void Subtract(int k) {
    Await(i_, k);
#pragma unroll 1
    for (int first = k * kEdge; first < (k + 1) * kEdge; first += kHalf) {
      Load<kHalf>({system_.a.data, system_.a.ld}, system_.rows, i_, first, 0);
      Load<kHalf>(system_.lower, system_.n, j_, first, kHalf);
      __syncthreads();
#pragma unroll 4
      for (int inner = 0; inner < kHalf; ++inner) {
#pragma unroll
        for (int c = 0; c < kEach; ++c) {
          const E right = Conj(memory_.columns[kHalf + inner][Col(c)]);
#pragma unroll
          for (int r = 0; r < kEach; ++r) {
            mine_[r][c] = mine_[r][c] - memory_.columns[inner][Row(r)] * right;
          }
        }
      }
      __syncthreads();
    }
  }

  // Scales each column in turn, and subtracts it from those after it. A pivot keeps its square.
  template <bool kDiagonal>
  __device__ __forceinline__ void Eliminate() {
#pragma unroll
    for (int group = 0; group < kEach; ++group) {
#pragma unroll 1
      for (int k = group * kSide; k < (group + 1) * kSide; ++k) {
        E* const current = memory_.current[k % 2];
        const bool holds = Col(group) == k;
        if (holds) {
#pragma unroll
          for (int r = 0; r < kEach; ++r) current[Row(r)] = mine_[r][group];
        }
        __syncthreads();
        const Part<E> scale = kDiagonal ? InverseRoot(Re(current[k])) : memory_.reciprocals[k];
        E left[kEach];
#pragma unroll
        for (int r = 0; r < kEach; ++r) {
          left[r] = scale * current[Row(r)];
          if (holds && !(kDiagonal && Row(r) == k)) mine_[r][group] = left[r];
        }
#pragma unroll
        for (int c = group; c < kEach; ++c) {
          if (Col(c) <= k) continue;
          const E right = Conj(kDiagonal ? scale * current[Col(c)] : memory_.columns[k][Col(c)]);
#pragma unroll
          for (int r = 0; r < kEach; ++r) mine_[r][c] = mine_[r][c] - left[r] * right;
        }
      }
    }
  }

  const System<E> system_;
  TileMemory<E>& memory_;
  const int i_;
  const int j_;
  E mine_[kEach][kEach] = {};
};

template <typename E>
__global__ void __launch_bounds__(kThreads) CholeskyKernel(const System<E> system, int tiles) {
  __shared__ TileMemory<E> memory;
  while (true) {
    if (threadIdx.x == 0) memory.drawn = atomicAdd(&system.board->next_tile, 1);
    __syncthreads();
    int depth = memory.drawn;
    int j = 0;
    for (; j < tiles && depth >= tiles - j; ++j) depth -= tiles - j;
    if (j == tiles) return;
    Tile<E, true>(system, memory, j + depth, j).Run();
  }
}

// Each block solves one row of tiles.
template <typename E>
__global__ void __launch_bounds__(kThreads, 2) DivideKernel(const System<E> system) {
  __shared__ TileMemory<E> memory;
  for (int j = 0; j * kLeaf<E> < system.n; ++j) Tile<E, false>(system, memory, blockIdx.x, j).Run();
}

template <Scalar T>
System<Native<T>> SystemOf(ConstView lower, View a, void* board) {
  return {static_cast<int>(a.rows), static_cast<int>(a.cols), Output<T>(a), Input<T>(lower),
          static_cast<Board*>(board)};
}

}  // namespace

void FactorCholesky(cudaStream_t stream, void* board, View square) {
  Dispatch(square.type, [&]<Scalar T>() {
    const int tiles = static_cast<int>(CeilDiv(square.rows, kLeaf<Native<T>>));
    if (cudaMemsetAsync(board, 0, sizeof(Board), stream) != cudaSuccess) return;
    CholeskyKernel<<<std::min(tiles * (tiles + 1) / 2, int{kMaxGrid}), kThreads, 0, stream>>>(
        SystemOf<T>(square, square, board), tiles);
  });
}

void TrsmRightLowerAdjoint(cudaStream_t stream, ConstView lower, View panel) {
  Dispatch(panel.type, [&]<Scalar T>() {
    DivideKernel<<<CeilDiv(panel.rows, kLeaf<Native<T>>), kThreads, 0, stream>>>(
        SystemOf<T>(lower, panel, nullptr));
  });
}

}  // namespace tilewise::gpu
