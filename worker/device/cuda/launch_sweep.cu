// A triangular solve by substitution, in one launch.
//
// A block solves one tile's rows for a few columns of B. It multiplies by the tiles of X above its
// own as they are finished. Blocks draw their rows in order, and wait only for those drawn before,
// so the kernel ends however few run at once.
#include "worker/device/cuda/launch_factors.h"
#include "worker/device/cuda/quotient.cuh"

namespace tilewise::gpu {
namespace {

constexpr int kThreads = 256;
// One for each gang.
constexpr int kColumns = kThreads / kGang;

struct Board {
  int next_block;
  int finished_tiles[kMaxSweepColumns / kColumns];
};
static_assert(sizeof(Board) <= kBoardBytes);

template <typename E>
struct Strided {
  __device__ E& operator()(Index row, Index col) const {
    return data[row * row_step + col * col_step];
  }

  E* data;
  Index row_step;
  Index col_step;
};

// L·X = α·B. An upper triangle is a lower one with its rows and columns reversed.
template <typename E>
struct System {
  int n;
  int cols;
  bool conjugate;
  bool unit;
  E alpha;
  Strided<const E> lower;
  Strided<E> b;
  Board* board;
};

// So many lanes share a row of a tile. A gang then reads whole sectors, transposed or not.
template <typename E>
constexpr int kTeam = kThreads / kLeaf<E>;
template <typename E>
constexpr int kEach = kLeaf<E> / kTeam<E>;

template <typename E>
struct SharedMemory {
  alignas(16) E solved[kColumns][kTeam<E>][kEach<E> + 16 / sizeof(E)];
  E diagonal_tile[kLeaf<E>][kLeaf<E> + 1];  // [column][row]
  E sums[kColumns][kLeaf<E>];
  E reciprocals[kLeaf<E>];
  int drawn;
};

template <typename E>
class TileRow {
 public:
  __device__ TileRow(const System<E>& system, SharedMemory<E>& shared, int tile, int group)
      : system_(system),
        shared_(shared),
        tile_(tile),
        count_(min(int{kColumns}, system.cols - group * kColumns)),
        b_{&system.b(0, group * kColumns), system.b.row_step, system.b.col_step},
        finished_(&system.board->finished_tiles[group]) {}

  __device__ __forceinline__ void Run() {
    E x[kParts];
#pragma unroll
    for (int part = 0; part < kParts; ++part) {
      const int row = top() + part * kGang + lane();
      x[part] = gang() < count_ && row < system_.n ? Times(system_.alpha, b_(row, gang())) : E{};
    }
    LoadDiagonalTile();
    SumEarlierTiles();
    __syncthreads();
    if (gang() < count_) Substitute(x);
    __syncthreads();
    if (threadIdx.x == 0) StoreRelease(finished_, tile_ + 1);
  }

 private:
  static constexpr int kEdge = kLeaf<E>;
  static constexpr int kParts = kEdge / kGang;
  static constexpr int kTeams = kGang / kTeam<E>;

  __device__ static int lane() { return threadIdx.x % kGang; }
  __device__ static int gang() { return threadIdx.x / kGang; }
  __device__ static int member() { return lane() / kTeams; }
  // This thread's entries of a tile.
  __device__ static int Row() { return gang() * kTeams + lane() % kTeams; }
  __device__ static int Col(int e) { return member() + e * kTeam<E>; }
  __device__ int top() const { return tile_ * kEdge; }

  __device__ E Entry(int row, int col) const {
    const E stored = system_.lower(row, col);
    return system_.conjugate ? Conj(stored) : stored;
  }

  __device__ __forceinline__ void LoadDiagonalTile() const {
#pragma unroll
    for (int e = 0; e < kEach<E>; ++e) {
      const bool counts = Col(e) < Row() && top() + Row() < system_.n;
      shared_.diagonal_tile[Col(e)][Row()] = counts ? Entry(top() + Row(), top() + Col(e)) : E{};
    }
    if (const int k = threadIdx.x; k < kEdge) {
      const E one = Make<E>(1);
      const bool stored = !system_.unit && top() + k < system_.n;
      shared_.reciprocals[k] = stored ? Quotient(one, Entry(top() + k, top() + k)) : one;
    }
  }

  __device__ __forceinline__ void SumEarlierTiles() const {
    E sums[kColumns] = {};
    const int row = min(top() + Row(), system_.n - 1);
    int finished = 0;
    for (int j = 0; j < tile_; ++j) {
      E entries[kEach<E>];
#pragma unroll
      for (int e = 0; e < kEach<E>; ++e) entries[e] = Entry(row, j * kEdge + Col(e));
      while (threadIdx.x == 0 && finished <= j) finished = LoadAcquire(finished_);
      __syncthreads();
#pragma unroll
      for (int part = 0; part < kParts; ++part) {
        const int k = part * kGang + lane();
        if (gang() < count_) {
          shared_.solved[gang()][k % kTeam<E>][k / kTeam<E>] = b_(j * kEdge + k, gang());
        }
      }
      __syncthreads();
#pragma unroll
      for (int c = 0; c < kColumns; ++c) {
        if (c >= count_) break;
        E parts[4] = {};
#pragma unroll
        for (int e = 0; e < kEach<E>; ++e) {
          parts[e % 4] = parts[e % 4] + entries[e] * shared_.solved[c][member()][e];
        }
        sums[c] = sums[c] + ((parts[0] + parts[1]) + (parts[2] + parts[3]));
      }
    }
#pragma unroll
    for (int c = 0; c < kColumns; ++c) {
#pragma unroll
      for (int distance = kTeams; distance < kGang; distance *= 2) {
        sums[c] = sums[c] + FromLane<kGang>(sums[c], lane() ^ distance);
      }
      if (member() == 0) shared_.sums[c][Row()] = sums[c];
    }
  }

  // A gang solves one column with the diagonal tile.
  __device__ __forceinline__ void Substitute(E (&x)[kParts]) const {
#pragma unroll
    for (int part = 0; part < kParts; ++part) {
      x[part] = x[part] - shared_.sums[gang()][part * kGang + lane()];
    }
#pragma unroll
    for (int part = 0; part < kParts; ++part) {
#pragma unroll 16
      for (int k = 0; k < kGang; ++k) {
        const int column = part * kGang + k;
        const E solved = FromLane<kGang>(x[part], k) * shared_.reciprocals[column];
#pragma unroll
        for (int later = part; later < kParts; ++later) {
          const E entry = shared_.diagonal_tile[column][later * kGang + lane()];
          if (later > part || lane() > k) x[later] = x[later] - entry * solved;
        }
      }
      const int k = part * kGang + lane();
      if (top() + k < system_.n) b_(top() + k, gang()) = x[part] * shared_.reciprocals[k];
    }
  }

  const System<E> system_;
  SharedMemory<E>& shared_;
  const int tile_;
  const int count_;  // of columns
  const Strided<E> b_;
  int* const finished_;
};

template <typename E>
__global__ void __launch_bounds__(kThreads, 2) SweepKernel(const System<E> system, int groups) {
  __shared__ SharedMemory<E> shared;
  if (threadIdx.x == 0) shared.drawn = atomicAdd(&system.board->next_block, 1);
  __syncthreads();
  TileRow<E>(system, shared, shared.drawn / groups, shared.drawn % groups).Run();
}

}  // namespace

void SweepTriangle(cudaStream_t stream, void* board, Uplo uplo, Op op, Diag diag, Coefficient alpha,
                   ConstView a, View b) {
  if (cudaMemsetAsync(board, 0, sizeof(Board), stream) != cudaSuccess) return;
  const bool lower = (uplo == Uplo::kLower) == (op == Op::kNone);
  const Index start = lower ? 0 : b.rows - 1;
  const Index step = lower ? 1 : -1;
  const Shape steps = Apply(op, {step, step * a.ld});
  const int groups = static_cast<int>(CeilDiv(b.cols, kColumns));
  Dispatch(b.type, [&]<Scalar T>() {
    using E = Native<T>;
    const System<E> system{static_cast<int>(b.rows),
                           static_cast<int>(b.cols),
                           op == Op::kAdjoint,
                           diag == Diag::kUnit,
                           ToNative<T>(alpha),
                           {Input<T>(a).data + start * (a.ld + 1), steps.rows, steps.cols},
                           {Output<T>(b).data + start, step, b.ld},
                           static_cast<Board*>(board)};
    SweepKernel<<<CeilDiv(b.rows, kLeaf<E>) * groups, kThreads, 0, stream>>>(system, groups);
  });
}

}  // namespace tilewise::gpu
