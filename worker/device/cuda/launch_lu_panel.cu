// LU of a panel with partial pivoting, in one launch.
//
// A thread keeps one row of a strip of columns in its registers. Rows do not move: a thread only
// tracks where the exchanges would have put its own. For each column the blocks elect a pivot
// through messages that carry their own stamps, so that none waits for a fence or a barrier.
#include "worker/device/cuda/launch_factors.h"
#include "worker/device/cuda/quotient.cuh"

namespace tilewise::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int kGangs = kThreads / kGang;
constexpr int kMaxGrid = 128;
static_assert(kMaxGrid * kThreads < 0xffff && kMaxLuPanelWidth <= kThreads);

// A row of a strip travels as two words for each lane of a gang.
template <typename E>
constexpr int kStrip = std::min<int>(kGang, kGang * sizeof(uint2) / sizeof(E));

constexpr unsigned kNowhere = ~0u;

struct Candidate {
  __device__ int row() const { return place & 0xffff; }
  __device__ int position() const { return place >> 16; }

  // The halves of its magnitude, which is ordered like its bits. NaN is the largest.
  unsigned high;
  unsigned low;
  unsigned place;
};

// Of equal ones the first, as in LAPACK.
__device__ Candidate Better(Candidate x, Candidate y) {
  if (x.high != y.high) return x.high > y.high ? x : y;
  if (x.low != y.low) return x.low > y.low ? x : y;
  return x.place < y.place ? x : y;
}

__device__ Candidate BestOfGang(Candidate mine) {
  const unsigned high = GangMax(mine.high);
  const unsigned low = GangMax(mine.high == high ? mine.low : 0);
  const bool largest = mine.high == high && mine.low == low;
  return {high, low, GangMin(largest ? mine.place : kNowhere)};
}

// Each half is written at once, and has a stamp above its 48 bits of content.
struct alignas(16) Message {
  __device__ void Post(uint64_t first, uint64_t second, uint64_t stamp) {
    StoreWords(&x, first | stamp << 48, second | stamp << 48);
  }
  __device__ Message Read() const {
    Message seen;
    LoadWords(&x, seen.x, seen.y);
    return seen;
  }
  __device__ bool Has(uint64_t stamp) const { return x >> 48 == stamp && y >> 48 == stamp; }

  uint64_t x;
  uint64_t y;
};

// Of one block. Two of each alternate, since no block gets two columns ahead of another.
struct Mailbox {
  Message candidate[2];
  Message row[2][kGang];
};
static_assert(kMaxGrid * sizeof(Mailbox) <= kBoardBytes);

template <typename E>
union alignas(16) Row {
  E values[kStrip<E>];
  uint2 words[kGang];
};

template <typename E>
struct SharedMemory {
  Row<E> offered[kGangs];
  Row<E> elected;
  Row<E> pivot_row;                           // with zeros for its part of L
  alignas(16) E lower[kStrip<E>][kStrip<E>];  // L₁₁
  alignas(16) E upper[kMaxLuPanelWidth - kStrip<E>][kStrip<E> + 16 / sizeof(E)];  // U₁₂ᵀ
  Candidate candidates[kGangs];
  Candidate pivots[kMaxLuPanelWidth];
};

template <typename E>
struct Panel {
  int rows;
  int cols;
  Matrix<E> a;
  Index first;
  double* pivots;
  Mailbox* mailboxes;
};

template <typename E>
class RowOwner {
 public:
  __device__ RowOwner(const Panel<E>& panel, SharedMemory<E>& shared)
      : panel_(panel), shared_(shared) {}

  __device__ __forceinline__ void Run() {
    for (int first = 0; first < panel_.cols; first += kWidth) {
      const int width = min(int{kWidth}, panel_.cols - first);
      const bool takes_part = active_;
      Load(first, width);
#pragma unroll 1
      for (int k = 0; k < width; ++k) {
        Offer();
        __syncthreads();
        if (threadIdx.x < kGang) Elect(first + k, k);
        __syncthreads();
        Eliminate(first + k);
      }
#pragma unroll
      for (int j = 0; j < kWidth; ++j) {
        const int turned = j - (kWidth - width);
        if (takes_part && turned >= 0) panel_.a(row_, first + turned) = values_[j];
      }
      // The elections show that all blocks have read what this replaces.
      if (first > 0) StoreUpper(first - kWidth);
      if (first + width == panel_.cols) return;
      __threadfence();
      SolveUpper(first);
      __syncthreads();
      if (active_) UpdateRest(first);
      __threadfence();
    }
  }

 private:
  static constexpr int kWidth = kStrip<E>;

  __device__ __forceinline__ void Load(int first, int width) {
#pragma unroll
    for (int j = 0; j < kWidth; ++j) {
      values_[j] = active_ && j < width ? panel_.a(row_, first + j) : E{};
    }
  }

  __device__ __forceinline__ void Offer() {
    const double size = double{fabs(Re(values_[0]))} + fabs(Im(values_[0]));
    Candidate mine{0, 0, kNowhere};
    if (active_) {
      mine = {static_cast<unsigned>(__double2hiint(size)),
              static_cast<unsigned>(__double2loint(size)),
              static_cast<unsigned>(position_ << 16 | row_)};
    }
    const Candidate best = BestOfGang(mine);
    const int gang = threadIdx.x / kGang;
    if (threadIdx.x % kGang == 0) shared_.candidates[gang] = best;
    if (active_ && best.place == mine.place) {
#pragma unroll
      for (int j = 0; j < kWidth; ++j) shared_.offered[gang].values[j] = values_[j];
    }
  }

  // By the first gang. `column` is the strip's k-th.
  __device__ __forceinline__ void Elect(int column, int k) {
    const int lane = threadIdx.x;
    Candidate best = BestOfGang(shared_.candidates[lane % kGangs]);
    uint2 words = shared_.offered[best.row() % kThreads / kGang].words[lane];
    if (gridDim.x > 1) {
      const uint64_t stamp = column + 1;
      const int turn = column % 2;
      Mailbox& own = panel_.mailboxes[blockIdx.x];
      if (lane == 0) {
        own.candidate[turn].Post(best.high | uint64_t{best.place >> 16} << 32,
                                 best.low | uint64_t{best.place & 0xffff} << 32, stamp);
      }
      own.row[turn][lane].Post(words.x, words.y, stamp);
      best = BestOfGang(AwaitCandidates(turn, stamp));
      const Message& sent = panel_.mailboxes[best.row() / kThreads].row[turn][lane];
      Message seen = sent.Read();
      while (!seen.Has(stamp)) seen = sent.Read();
      words = {static_cast<unsigned>(seen.x), static_cast<unsigned>(seen.y)};
    }
    shared_.elected.words[lane] = words;
    __syncwarp();
    if (lane < kWidth) {
      const E value = shared_.elected.values[lane];
      const int of_lower = lane - (kWidth - k);
      shared_.pivot_row.values[lane] = of_lower < 0 ? value : E{};
      if (of_lower >= 0) shared_.lower[k][of_lower] = value;
    }
    if (lane == 0) shared_.pivots[column] = best;
    if (lane == 0 && blockIdx.x == 0) {
      panel_.pivots[column] = static_cast<double>(panel_.first + best.position());
    }
  }

  // The best of this lane's share of the blocks.
  __device__ __forceinline__ Candidate AwaitCandidates(int turn, uint64_t stamp) const {
    constexpr int kEach = kMaxGrid / kGang;
    Message seen[kEach] = {};
    for (bool all = false; !all;) {
      all = true;
#pragma unroll
      for (int e = 0; e < kEach; ++e) {
        const unsigned block = threadIdx.x + e * kGang;
        if (block < gridDim.x) seen[e] = panel_.mailboxes[block].candidate[turn].Read();
      }
#pragma unroll
      for (int e = 0; e < kEach; ++e) {
        all &= threadIdx.x + e * kGang >= gridDim.x || seen[e].Has(stamp);
      }
      all = __all_sync(kAllLanes, all);
    }
    Candidate best{0, 0, kNowhere};
#pragma unroll
    for (int e = 0; e < kEach; ++e) {
      if (threadIdx.x + e * kGang >= gridDim.x) continue;
      const auto [x, y] = seen[e];
      best = Better(best, {static_cast<unsigned>(x), static_cast<unsigned>(y),
                           static_cast<unsigned>((x >> 32 & 0xffff) << 16 | (y >> 32 & 0xffff))});
    }
    return best;
  }

  // Also turns the registers by one, so that the next column is the first and the loop over the
  // columns need not be unrolled.
  __device__ __forceinline__ void Eliminate(int column) {
    const Candidate pivot = shared_.pivots[column];
    if (row_ == pivot.row()) active_ = false;
    if (position_ == column) position_ = pivot.position();
    const E* const from = shared_.pivot_row.values;
    const bool divides = active_ && LargestPart(from[0]) != 0;
    const E finished = divides ? Quotient(values_[0], from[0]) : values_[0];
    const E multiplier = divides ? finished : E{};
#pragma unroll
    for (int j = 1; j < kWidth; ++j) values_[j - 1] = values_[j] - multiplier * from[j];
    values_[kWidth - 1] = finished;
  }

  // U₁₂ = L₁₁⁻¹·A₁₂ for the strip at `first`, in every block, with a thread for each column.
  __device__ __forceinline__ void SolveUpper(int first) {
    const int column = first + kWidth + threadIdx.x;
    if (column >= panel_.cols) return;
#pragma unroll
    for (int k = 0; k < kWidth; ++k) values_[k] = panel_.a(shared_.pivots[first + k].row(), column);
#pragma unroll
    for (int k = 0; k < kWidth; ++k) {
#pragma unroll
      for (int j = 0; j < k; ++j) values_[k] = values_[k] - shared_.lower[k][j] * values_[j];
      shared_.upper[threadIdx.x][k] = values_[k];
    }
  }

  __device__ __forceinline__ void StoreUpper(int first) const {
    const int column = first + kWidth + threadIdx.x;
    if (column >= panel_.cols) return;
    for (int k = blockIdx.x; k < kWidth; k += gridDim.x) {
      panel_.a(shared_.pivots[first + k].row(), column) = shared_.upper[threadIdx.x][k];
    }
  }

  // A₂₂ −= L₂₁·U₁₂, a few columns at a time so that their loads and sums overlap.
  __device__ __forceinline__ void UpdateRest(int first) {
    constexpr int kGroup = 4;
    Load(first, kWidth);
    const int count = panel_.cols - first - kWidth;
    const Matrix<E> rest{&panel_.a(row_, first + kWidth), panel_.a.ld};
#pragma unroll 1
    for (int j = 0; j < count; j += kGroup) {
      E stored[kGroup];
      E sums[kGroup] = {};
#pragma unroll
      for (int e = 0; e < kGroup; ++e) stored[e] = rest(0, min(j + e, count - 1));
#pragma unroll
      for (int k = 0; k < kWidth; ++k) {
#pragma unroll
        for (int e = 0; e < kGroup; ++e) sums[e] = sums[e] + values_[k] * shared_.upper[j + e][k];
      }
#pragma unroll
      for (int e = 0; e < kGroup; ++e) {
        if (j + e < count) rest(0, j + e) = stored[e] - sums[e];
      }
    }
  }

  const Panel<E> panel_;
  SharedMemory<E>& shared_;
  const int row_ = blockIdx.x * kThreads + threadIdx.x;
  int position_ = row_;
  bool active_ = row_ < panel_.rows;  // until its row is a pivot's
  E values_[kWidth];
};

template <typename E>
__global__ void __launch_bounds__(kThreads, 2) PanelKernel(const Panel<E> panel) {
  __shared__ SharedMemory<E> shared;
  RowOwner<E>(panel, shared).Run();
}

}  // namespace

Index MaxLuPanelHeight() {
  int device = 0;
  int processors = 1;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, device);
  return Index{kThreads} * std::min(processors, int{kMaxGrid});
}

// The launch is cooperative, because the blocks wait for one another.
void FactorLuPanel(cudaStream_t stream, void* board, View panel, Index first, View pivots) {
  const Index grid = CeilDiv(panel.rows, kThreads);
  if (cudaMemsetAsync(board, 0, grid * sizeof(Mailbox), stream) != cudaSuccess) return;
  Dispatch(panel.type, [&]<Scalar T>() {
    using E = Native<T>;
    Panel<E> work{
        static_cast<int>(panel.rows), static_cast<int>(panel.cols), Output<T>(panel), first,
        pivots.as<double>(),          static_cast<Mailbox*>(board)};
    void* arguments[] = {&work};
    cudaLaunchCooperativeKernel(PanelKernel<E>, grid, kThreads, arguments, 0, stream);
  });
}

}  // namespace tilewise::gpu
