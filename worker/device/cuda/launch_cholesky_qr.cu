// A round of Cholesky QR. All its small factorizations are one kernel of one block,
// because their latency is what QR waits for.
#include "worker/device/cuda/arithmetic.cuh"
#include "worker/device/cuda/launch_factors.h"
#include "worker/device/cuda/launch_lapack.h"

namespace tilewise::gpu {
namespace {

constexpr int kRoundThreads = 512;

template <typename E>
struct Round {
  int n;
  bool first;
  CholeskyLimits limits;
  Matrix<const E> gram;
  Matrix<const E> top;
  Matrix<E> factors;
  Matrix<E> divisor;
  Matrix<E> block_factor;
  E* verdict;
  void* board;
};

// Indexed [row][column]. The odd length keeps a column's entries in different banks.
template <typename E>
struct RoundMemory {
  E cholesky[kLeaf<E>][kLeaf<E> + 1];  // R, and below the diagonal R⁻ᴴ
  E lu[kLeaf<E>][kLeaf<E> + 1];        // U, and below the diagonal V₁⁻¹
  E pivot_row[2][kLeaf<E>];
  E pivot_col[2][kLeaf<E>];
  Part<E> squares[kLeaf<E>];  // of the norms of the leaf's columns
  Part<E> scales[kLeaf<E>];   // the diagonal of R⁻¹
  Part<E> signs[kLeaf<E>];
};

// Otherwise it lies on the board.
template <typename E>
constexpr bool kInSharedMemory = sizeof(RoundMemory<E>) <= kMaxSharedBytes;
static_assert(sizeof(RoundMemory<double>) <= kBoardBytes);

// Each thread keeps a few entries of one row of an n×n matrix in registers.
template <typename E>
class RoundBlock {
 public:
  __device__ RoundBlock(const Round<E>& round, RoundMemory<E>& memory)
      : round_(round), memory_(memory), n_(round.n) {}

  __device__ void Run() {
    if (round_.first) SetIdentity(round_.factors);
    const Verdict verdict = Factor();
    if (threadIdx.x == 0) *round_.verdict = Make<E>(static_cast<int>(verdict));
    if (verdict == Verdict::kRejected) return SetIdentity(round_.divisor);
    if (verdict == Verdict::kFinished) return Reconstruct();
    ForMine([&](int j, E& value) {
      round_.divisor(i_, j) = i_ <= j ? memory_.cholesky[i_][j] : E{};
      value = Accumulated(j);
    });
    __syncthreads();
    ForMine([&](int j, E& value) { round_.factors(i_, j) = value; });
  }

 private:
  using R = Part<E>;
  static constexpr int kStride = kRoundThreads / kLeaf<E>;
  static constexpr int kEntries = kLeaf<E> / kStride;

  __device__ static int Column(int entry) { return threadIdx.x / kLeaf<E> + entry * kStride; }

  template <typename Visitor>
  __device__ __forceinline__ void ForMine(Visitor visit) {
#pragma unroll
    for (int entry = 0; entry < kEntries; ++entry) {
      if (i_ < n_ && Column(entry) < n_) visit(Column(entry), mine_[entry]);
    }
  }

  __device__ void SetIdentity(Matrix<E> matrix) {
    ForMine([&](int j, E&) { matrix(i_, j) = Make<E>(i_ == j ? 1 : 0); });
  }

  // Gaussian elimination without exchanges, which leaves U and, below it, L⁻¹. With kSigned, it
  // factors the matrix minus S·R, choosing each sign so that the pivot grows, and stores L.
  // Without, the matrix is Hermitian, and only its upper triangle is read.
  // Column k is in entry k / kStride of some threads, which is a constant once unrolled.
  template <bool kSigned>
  __device__ __forceinline__ void Eliminate() {
#pragma unroll
    for (int entry = 0; entry < kEntries; ++entry) {
#pragma unroll 1
      for (int k = entry * kStride; k < min(n_, (entry + 1) * kStride); ++k) {
        EliminateColumn<kSigned>(k, entry);
      }
    }
  }

  template <bool kSigned>
  __device__ __forceinline__ void EliminateColumn(int k, int pivot_entry) {
    E* const row = memory_.pivot_row[k % 2];
    E* const col = memory_.pivot_col[k % 2];
    const bool holds_column = Column(pivot_entry) == k;
    if (i_ == k) {
#pragma unroll
      for (int entry = 0; entry < kEntries; ++entry) row[Column(entry)] = mine_[entry];
    }
    if (kSigned && holds_column) col[i_] = mine_[pivot_entry];
    __syncthreads();
    if (i_ < k + (kSigned ? 0 : 1)) return;
    const R sign = Re(row[k]) < 0 ? 1 : -1;
    const E multiplier = kSigned ? col[i_] * Reciprocal(row[k] - sign * memory_.cholesky[k][k])
                                 : (1 / Re(row[k])) * Conj(row[i_]);
#pragma unroll
    for (int entry = 0; entry < kEntries; ++entry) {
      const int j = Column(entry);
      E above = row[j];
      if (kSigned && (entry > pivot_entry || (entry == pivot_entry && j >= k))) {
        above = above - sign * memory_.cholesky[k][j];
      }
      mine_[entry] = kSigned && i_ == k ? above : mine_[entry] - multiplier * above;
    }
    if (!holds_column) return;
    if (i_ == k) {
      memory_.signs[k] = sign;
    } else {
      mine_[pivot_entry] = E{} - multiplier;
      if (kSigned && i_ < n_) round_.factors(i_, k) = multiplier;
    }
  }

  // G = L·U = Rᴴ·R. With D the diagonal of U, R = D^(−½)·U and R⁻ᴴ = D^(−½)·L⁻¹.
  __device__ __forceinline__ Verdict Factor() {
    bool usable = true;
    ForMine([&](int j, E& value) {
      value = round_.gram(i_, j);
      if (i_ != j) return;
      memory_.squares[j] = Re(value);
      usable = Re(value) >= round_.limits.min_square && Re(value) <= round_.limits.max_square;
    });
    if (!__syncthreads_and(usable)) return Verdict::kRejected;
    Eliminate<false>();
    // A pivot that is not positive gives a scale that is not finite, and fails the test below.
    ForMine([&](int j, E& value) {
      if (i_ == j) memory_.scales[j] = 1 / sqrt(Re(value));
    });
    __syncthreads();
    ForMine([&](int j, E& value) {
      memory_.cholesky[i_][j] = i_ == j ? Make<E>(sqrt(Re(value))) : memory_.scales[i_] * value;
    });
    __syncthreads();
    R amplification = 0;
    if (threadIdx.x < n_) {
      for (int k = 0; k <= i_; ++k) {
        amplification += memory_.squares[k] * SquaredMagnitude(Inverse(k, i_));
      }
    }
    if (!__syncthreads_and(amplification <= round_.limits.max_amplification)) {
      return Verdict::kRejected;
    }
    return __syncthreads_and(amplification <= round_.limits.finished_amplification)
               ? Verdict::kFinished
               : Verdict::kImproved;
  }

  // R⁻¹[i, j], for i ≤ j.
  __device__ E Inverse(int i, int j) const {
    return i == j ? Make<E>(memory_.scales[j]) : Conj(memory_.cholesky[j][i]);
  }

  // This row's entry of R·factors.
  __device__ E Accumulated(int j) const {
    if (round_.first) return i_ <= j ? memory_.cholesky[i_][j] : E{};
    E sum{};
    for (int k = i_; k <= j; ++k) sum = sum + memory_.cholesky[i_][k] * round_.factors(k, j);
    return sum;
  }

  // top − S·R = V₁·U and T = −U·R⁻¹·S·V₁⁻ᴴ.
  __device__ __forceinline__ void Reconstruct() {
    auto& lu = memory_.lu;
    ForMine([&](int j, E& value) { value = round_.top(i_, j); });
    Eliminate<true>();
    ForMine([&](int j, E& value) {
      lu[i_][j] = value;
      round_.divisor(i_, j) = i_ <= j ? value : E{};
      value = Accumulated(j);
    });
    __syncthreads();
    ForMine([&](int j, E& value) {
      if (i_ <= j) round_.factors(i_, j) = memory_.signs[i_] * value;
      E sum{};
      for (int k = i_; k <= j; ++k) sum = sum - lu[i_][k] * Inverse(k, j);
      value = memory_.signs[j] * sum;
    });
    __syncthreads();
    ForMine([&](int j, E& value) {
      if (i_ <= j) lu[i_][j] = value;
    });
    __syncthreads();
    ForMine([&](int j, E& value) {
      for (int k = i_; k < j; ++k) value = value + lu[i_][k] * Conj(lu[j][k]);
      round_.block_factor(i_, j) = value;
    });
  }

  const Round<E>& round_;
  RoundMemory<E>& memory_;
  const int n_;
  const int i_ = threadIdx.x % kLeaf<E>;
  E mine_[kEntries] = {};
};

template <typename E>
__global__ void __launch_bounds__(kRoundThreads)
    RoundKernel(const __grid_constant__ Round<E> round) {
  extern __shared__ __align__(16) unsigned char shared[];
  void* const memory = kInSharedMemory<E> ? shared : round.board;
  RoundBlock<E>(round, *static_cast<RoundMemory<E>*>(memory)).Run();
}

}  // namespace

bool CholeskyRoundNeedsBoard(ScalarType type) {
  return Dispatch(type, []<Scalar T>() { return !kInSharedMemory<Native<T>>; });
}

void RunCholeskyRound(cudaStream_t stream, void* board, const CholeskyRound& round) {
  Dispatch(round.gram.type, [&]<Scalar T>() {
    using E = Native<T>;
    constexpr int kBytes = kInSharedMemory<E> ? sizeof(RoundMemory<E>) : 0;
    cudaFuncSetAttribute(RoundKernel<E>, cudaFuncAttributeMaxDynamicSharedMemorySize, kBytes);
    RoundKernel<E><<<1, kRoundThreads, kBytes, stream>>>(
        {static_cast<int>(round.gram.cols), round.first, CholeskyLimits(round.gram.type),
         Input<T>(round.gram), Input<T>(round.top), Output<T>(round.factors),
         Output<T>(round.divisor), Output<T>(round.block_factor), Output<T>(round.verdict).data,
         board});
  });
}

}  // namespace tilewise::gpu
