// Chases the bulges of a band. A block takes one sweep after another, and stays two steps behind
// the sweep before it. The time is the latency of 2n steps, so a step keeps its data in registers.
#include <cuda/atomic>
#include <limits>

#include "worker/device/cuda/arithmetic.cuh"
#include "worker/device/cuda/launch_spectral.h"
#include "worker/device/reflector_math.h"

namespace tilewise::gpu {
namespace {

// The threads form a square. Each has every kSide-th row and column of a step's two blocks.
constexpr int kSide = 16;
constexpr int kThreads = kSide * kSide;
constexpr int64_t kAllSteps = std::numeric_limits<int64_t>::max();

using Counter = cuda::atomic_ref<int64_t, cuda::thread_scope_device>;

template <typename E>
struct Chase {
  E* band;
  int first;
  int count;
  ChaseLayout layout;
  E* kept;            // may be null
  int64_t* progress;  // the next sweep to take, then the steps that each has done
};

template <typename E>
struct ChaseMemory {
  static constexpr int kN = kLeaf<E>;
  E row_parts[2][kThreads / kGang][kN];  // of B·v and of D·v, one for each gang
  E column_sums[kN];                     // of Dᴴ·v, below the diagonal
  E first_column[kN];
  E reflectors[2][kN];  // this step's and the next one's, in turn
  E taus[2];
  E x[kN];  // τ·B·v
  E w[kN];
  Part<E> beta;
  int turn;
};

template <typename R>
__device__ R FromPartner(R value, int distance) {
  return __shfl_xor_sync(kAllLanes, value, distance);
}
template <typename R>
__device__ Complex<R> FromPartner(Complex<R> value, int distance) {
  return {FromPartner(value.re, distance), FromPartner(value.im, distance)};
}

// A step works on the diagonal block D and the block B below it.
template <typename E>
class Sweeper {
 public:
  __device__ Sweeper(const Chase<E>& chase, ChaseMemory<E>& memory)
      : chase_(chase),
        memory_(memory),
        order_(static_cast<int>(chase.layout.order)),
        width_(static_cast<int>(chase.layout.width)) {}

  // A block waits only for sweeps that were taken before its own, so it cannot wait for ever.
  __device__ void Run() {
    for (;;) {
      if (threadIdx.x == 0) memory_.turn = static_cast<int>(Counter(chase_.progress[0])++);
      __syncthreads();
      const int turn = memory_.turn;
      if (turn >= chase_.count) return;
      const int sweep = chase_.first + turn;
      int64_t ahead = turn == 0 ? kAllSteps : 0;
      for (int step = 0, first = sweep + 1; first < order_; ++step, first += width_) {
        while (threadIdx.x == 0 && ahead < step + 2) {
          ahead = Counter(chase_.progress[turn]).load(cuda::memory_order_acquire);
        }
        __syncthreads();
        Step(sweep, step, first);
        __syncthreads();
        // Another gang than the one that waits, so that the two overlap.
        if (threadIdx.x == kGang) {
          Counter(chase_.progress[turn + 1])
              .store(first + width_ < order_ ? step + 1 : kAllSteps, cuda::memory_order_release);
        }
      }
    }
  }

 private:
  using R = Part<E>;
  static constexpr int kN = kLeaf<E>;
  static constexpr int kTile = kN / kSide;
  static constexpr int kPerLane = kN / kGang;

  __device__ static int Row(int a) { return threadIdx.x % kSide + a * kSide; }
  __device__ static int Col(int c) { return threadIdx.x / kSide + c * kSide; }
  __device__ static int LaneRow(int k) { return threadIdx.x % kGang + k * kGang; }

  // Over the threads that share a column.
  __device__ static E ColumnSum(E value) {
#pragma unroll
    for (int distance = kSide / 2; distance > 0; distance /= 2) {
      value = value + FromPartner(value, distance);
    }
    return value;
  }

  template <typename Visitor>
  __device__ __forceinline__ static void ForTile(Visitor visit) {
#pragma unroll
    for (int c = 0; c < kTile; ++c) {
#pragma unroll
      for (int a = 0; a < kTile; ++a) visit(a, c);
    }
  }

  __device__ __forceinline__ void Step(int sweep, int step, int first) {
    const int size = min(width_, order_ - first);
    const int below = min(width_, order_ - first - size);
    const int ld = 2 * width_ - 1;
    E* const block = chase_.band + Index{first} * (ld + 1);
    const auto in_d = [&](int a, int c) { return a >= c && Row(a) >= Col(c) && Row(a) < size; };
    const auto in_b = [&](int a, int c) { return Row(a) < below && Col(c) < size; };
    E d[kTile][kTile];
    E b[kTile][kTile];
    ForTile([&](int a, int c) {
      b[a][c] = in_b(a, c) ? block[width_ + Row(a) + Col(c) * ld] : E{};
      d[a][c] = in_d(a, c) ? block[Row(a) + Col(c) * ld] : E{};
    });
    const int now = step % 2;
    const int gang = threadIdx.x / kGang;
    if (step == 0) {
      if (gang == 0) ClearColumn(block - ld, size);
      __syncthreads();
    }
    const E* const v = memory_.reflectors[now];
    MultiplyByReflector(d, b, v);
    __syncthreads();
    if (gang == 0) NextReflector(now);
    if (gang == 1) UpdateVector(now);
    if (gang == 2) Keep(sweep, step, size);
    __syncthreads();

    // B = Gᴴ·(B − x·vᴴ) and D −= v·wᴴ + w·vᴴ
    const E* const u = memory_.reflectors[1 - now];
    E projections[kTile] = {};
    ForTile([&](int a, int c) {
      b[a][c] = b[a][c] - memory_.x[Row(a)] * Conj(v[Col(c)]);
      projections[c] = projections[c] + Conj(u[Row(a)]) * b[a][c];
      if (a < c) return;
      d[a][c] = d[a][c] - v[Row(a)] * Conj(memory_.w[Col(c)]) - memory_.w[Row(a)] * Conj(v[Col(c)]);
    });
#pragma unroll
    for (E& projection : projections) {
      projection = Conj(memory_.taus[1 - now]) * ColumnSum(projection);
    }
    ForTile([&](int a, int c) {
      b[a][c] = b[a][c] - u[Row(a)] * projections[c];
      if (Col(c) == 0) b[a][c] = Make<E>(Row(a) == 0 ? memory_.beta : 0);
    });
    ForTile([&](int a, int c) {
      if (in_d(a, c)) block[Row(a) + Col(c) * ld] = d[a][c];
      if (in_b(a, c)) block[width_ + Row(a) + Col(c) * ld] = b[a][c];
    });
  }

  // Leaves the parts of B·v and D·v, and B's first column, in shared memory.
  __device__ __forceinline__ void MultiplyByReflector(E (&d)[kTile][kTile], E (&b)[kTile][kTile],
                                                      const E* v) {
    E b_rows[kTile] = {};
    E d_rows[kTile] = {};
    E d_cols[kTile] = {};
    ForTile([&](int a, int c) {
      b_rows[a] = b_rows[a] + b[a][c] * v[Col(c)];
      if (a < c) return;
      const bool diagonal = Row(a) == Col(c);
      if (diagonal) d[a][c] = Make<E>(Re(d[a][c]));
      d_rows[a] = d_rows[a] + d[a][c] * v[Col(c)];
      if (!diagonal) d_cols[c] = d_cols[c] + Conj(d[a][c]) * v[Row(a)];
    });
    // A gang has two columns of threads. One of them sums B's rows for both, and the other D's.
    const bool second = threadIdx.x / kSide % 2 == 1;
#pragma unroll
    for (int k = 0; k < kTile; ++k) {
      const E partners = FromPartner(second ? b_rows[k] : d_rows[k], kSide);
      b_rows[k] = (second ? d_rows[k] : b_rows[k]) + partners;
      d_cols[k] = ColumnSum(d_cols[k]);
    }
#pragma unroll
    for (int k = 0; k < kTile; ++k) {
      memory_.row_parts[second][threadIdx.x / kGang][Row(k)] = b_rows[k];
      if (Row(0) == 0) memory_.column_sums[Col(k)] = d_cols[k];
      if (Col(0) == 0) memory_.first_column[Row(k)] = b[k][0];
    }
  }

  __device__ E RowSum(int which, int row) const {
    E sums[2] = {};
#pragma unroll
    for (int part = 0; part < kThreads / kGang; ++part) {
      sums[part % 2] = sums[part % 2] + memory_.row_parts[which][part][row];
    }
    return sums[0] + sums[1];
  }

  // One gang stores the reflector that turns `column` into β·e₁, and returns β.
  __device__ __forceinline__ R Reflect(const E (&column)[kPerLane], int slot) {
    R rest = 0;
#pragma unroll
    for (int k = 0; k < kPerLane; ++k) rest += LaneRow(k) == 0 ? 0 : SquaredMagnitude(column[k]);
    const E top = FromLane<kGang>(column[0], 0);
    const ReflectorScalars<R> scalars(Re(top), Im(top), WarpSum<kGang>(rest));
    const E scale = Make<E>(scalars.scale_re, scalars.scale_im);
#pragma unroll
    for (int k = 0; k < kPerLane; ++k) {
      memory_.reflectors[slot][LaneRow(k)] = LaneRow(k) == 0 ? Make<E>(1) : scale * column[k];
    }
    if (LaneRow(0) == 0) memory_.taus[slot] = Make<E>(scalars.tau_re, scalars.tau_im);
    return scalars.beta;
  }

  // The sweep's first reflector.
  __device__ __forceinline__ void ClearColumn(E* stored, int size) {
    E column[kPerLane];
#pragma unroll
    for (int k = 0; k < kPerLane; ++k) column[k] = LaneRow(k) < size ? stored[LaneRow(k)] : E{};
    const R beta = Reflect(column, 0);
#pragma unroll
    for (int k = 0; k < kPerLane; ++k) {
      if (LaneRow(k) < size) stored[LaneRow(k)] = Make<E>(LaneRow(k) == 0 ? beta : 0);
    }
  }

  // G, from the first column of B·H.
  __device__ __forceinline__ void NextReflector(int now) {
    E x[kPerLane];
    E column[kPerLane];
#pragma unroll
    for (int k = 0; k < kPerLane; ++k) {
      x[k] = memory_.taus[now] * RowSum(0, LaneRow(k));
      column[k] = memory_.first_column[LaneRow(k)] - x[k];
    }
#pragma unroll
    for (int k = 0; k < kPerLane; ++k) memory_.x[LaneRow(k)] = x[k];
    const R beta = Reflect(column, 1 - now);
    if (LaneRow(0) == 0) memory_.beta = beta;
  }

  // w = y − ½·τ·(yᴴ·v)·v with y = τ·D·v
  __device__ __forceinline__ void UpdateVector(int now) {
    const E tau = memory_.taus[now];
    const E* const v = memory_.reflectors[now];
    E y[kPerLane];
    E overlap{};
#pragma unroll
    for (int k = 0; k < kPerLane; ++k) {
      y[k] = tau * (RowSum(1, LaneRow(k)) + memory_.column_sums[LaneRow(k)]);
      overlap = overlap + Conj(y[k]) * v[LaneRow(k)];
    }
    const E share = R{0.5} * (tau * WarpSum<kGang>(overlap));
#pragma unroll
    for (int k = 0; k < kPerLane; ++k) memory_.w[LaneRow(k)] = y[k] - share * v[LaneRow(k)];
  }

  __device__ __forceinline__ void Keep(int sweep, int step, int size) {
    const ChaseLayout& layout = chase_.layout;
    if (chase_.kept == nullptr || layout.Owner(step / 2) != layout.rank) return;
    E* const to =
        chase_.kept + (2 * (layout.ColumnsBefore(step / 2) + sweep + 1) + step % 2) * width_;
    for (int i = LaneRow(0); i < size; i += kGang) {
      to[i] = i == 0 ? memory_.taus[step % 2] : memory_.reflectors[step % 2][i];
    }
  }

  const Chase<E>& chase_;
  ChaseMemory<E>& memory_;
  const int order_;
  const int width_;
};

template <typename E>
__global__ void __launch_bounds__(kThreads, 2) ChaseKernel(const __grid_constant__ Chase<E> chase) {
  __shared__ ChaseMemory<E> memory;
  Sweeper<E>(chase, memory).Run();
}

}  // namespace

void ChaseSweeps(cudaStream_t stream, View band, Index first, Index count, ChaseLayout layout,
                 View kept, View progress) {
  // No more sweeps than this can be under way.
  const Index blocks = std::min(count, (layout.order - first) / (2 * layout.width) + 2);
  Dispatch(band.type, [&]<Scalar T>() {
    ChaseKernel<Native<T>><<<blocks, kThreads, 0, stream>>>(
        {Output<T>(band).data, static_cast<int>(first), static_cast<int>(count), layout,
         kept.empty() ? nullptr : Output<T>(kept).data, progress.as<int64_t>()});
  });
}

}  // namespace tilewise::gpu
