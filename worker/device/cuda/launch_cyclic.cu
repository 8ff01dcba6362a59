// Cyclic BLAS in one launch. Indices are positions in the window.
#include "worker/device/cuda/arithmetic.cuh"
#include "worker/device/cuda/launch_cyclic.h"
#include "worker/device/cuda/ring.cuh"

namespace tilewise::gpu {
namespace {

// In every block, x counts rows and y shares out the columns of A.
constexpr int kProductGroups = 8;
constexpr int kSolveRows = 2 * kGang;
constexpr int kSolveGroups = 16;

template <typename R>
__device__ R Over(R x, R d) {
  return x / d;
}
// Smith's method: |d|² could overflow or vanish.
template <typename R>
__device__ Complex<R> Over(Complex<R> x, Complex<R> d) {
  if (fabs(d.re) < fabs(d.im)) {
    x = {x.im, -x.re};
    d = {d.im, -d.re};
  }
  const R ratio = d.im / d.re;
  const R scale = d.re + d.im * ratio;
  return {(x.re + x.im * ratio) / scale, (x.im - x.re * ratio) / scale};
}

template <typename E>
struct Strided {
  E* data;
  Index step;
  Index ld;
};

template <typename E>
struct Call {
  Window window;
  Index cols;
  CyclicRoutine routine;
  bool takes_matrix;
  bool adjoint;
  bool reads_x;
  bool reads_y;
  E alpha;
  E beta;
  Strided<const E> a;
  Strided<const E> x;
  Strided<const E> y;
  Strided<E> result;
  Index* zero_pivot;
  // The blocks that compute. One more looks for a zero pivot meanwhile.
  Index workers;

  template <typename Element>
  __device__ Element& At(Strided<Element> from, Index i, Index col) const {
    return from.data[window.Slot(i) * from.step + col * from.ld];
  }

  // Of op(A), or of the Hermitian matrix.
  __device__ E Entry(Index i, Index j) const {
    const bool hermitian = routine == CyclicRoutine::kHemv;
    const bool mirrored = hermitian ? i > j : adjoint;
    const E value = At(a, mirrored ? j : i, window.Slot(mirrored ? i : j));
    if (hermitian && i == j) return Make<E>(Re(value));
    return mirrored ? Conj(value) : value;
  }

  __device__ E Diagonal(Index i) const {
    const E value = At(a, i, takes_matrix ? window.Slot(i) : 0);
    return adjoint ? Conj(value) : value;
  }

  __device__ void Store(Index i, Index col, E sum) const {
    const E term = reads_x ? Times(alpha, sum) : E{};
    At(result, i, col) = reads_y ? term + Times(beta, At(y, i, col)) : term;
  }
};

__device__ int ThreadNumber() { return threadIdx.x + threadIdx.y * blockDim.x; }
__device__ int Threads() { return blockDim.x * blockDim.y; }

template <typename E>
__device__ void FindZeroPivot(const Call<E>& call) {
  __shared__ long long oldest;
  if (ThreadNumber() == 0) oldest = call.window.count;
  __syncthreads();
  for (Index i = ThreadNumber(); i < call.window.count; i += Threads()) {
    const auto pivot = Widen(call.Diagonal(i));
    if (pivot.re == 0 && pivot.im == 0) atomicMin(&oldest, static_cast<long long>(i));
  }
  __syncthreads();
  if (ThreadNumber() == 0 && oldest < call.window.count) *call.zero_pivot = oldest;
}

// Calls visit(position, column) for `rows` positions from `first` on.
template <typename E, typename Visitor>
__device__ void ForEachElement(const Call<E>& call, Index first, Index rows, Visitor visit) {
  for (Index k = Index{blockIdx.x} * Threads() + ThreadNumber(); k < rows * call.cols;
       k += call.workers * Threads()) {
    visit(first + k % rows, k / rows);
  }
}

template <typename E>
__device__ void ElementWise(const Call<E>& call) {
  ForEachElement(call, 0, call.window.count, [&](Index i, Index col) {
    E value = call.reads_x ? call.At(call.x, i, col) : E{};
    if (call.routine == CyclicRoutine::kDmv) value = Times(call.Diagonal(i), value);
    if (call.routine == CyclicRoutine::kDsv) value = Over(value, call.Diagonal(i));
    call.Store(i, col, value);
  });
}

// Returns, where y = 0, the sum over y. Synchronize the block between two calls.
template <int kRows, int kGroups, typename E>
__device__ E SumOverGroups(E mine) {
  __shared__ E others[kGroups - 1][kRows];
  if (threadIdx.y > 0) others[threadIdx.y - 1][threadIdx.x] = mine;
  __syncthreads();
  if (threadIdx.y == 0) {
    for (int group = 0; group < kGroups - 1; ++group) mine = mine + others[group][threadIdx.x];
  }
  return mine;
}

template <typename E>
__device__ void MatrixTimesVector(const Call<E>& call) {
  const Index count = call.window.count;
  const Index tiles = (count + kWarp - 1) / kWarp;
  for (Index task = blockIdx.x; task < tiles * call.cols; task += call.workers) {
    const Index i = task % tiles * kWarp + threadIdx.x;
    const Index col = task / tiles;
    E sum{};
    if (i < count) {
#pragma unroll 4
      for (Index j = threadIdx.y; j < count; j += kProductGroups) {
        sum = sum + call.Entry(i, j) * call.At(call.x, j, col);
      }
    }
    sum = SumOverGroups<kWarp, kProductGroups>(sum);
    if (threadIdx.y == 0 && i < count) call.Store(i, col, sum);
    __syncthreads();
  }
}

// A unit lower triangular system of up to 64 unknowns, in shared memory.
template <typename E>
struct UnitSystem {
  __device__ E& At(int row, int col) { return triangle[row * (row - 1) / 2 + col]; }

  // By one gang, whose lanes each keep two unknowns. Rows beyond `size` affect no other.
  __device__ void Solve(int size, int lane) {
    E low = values[lane];
    E high = values[lane + kGang];
#pragma unroll 8
    for (int col = 0; col < min(size, kGang); ++col) {
      const E solved = FromLane<kGang>(low, col);
      if (col < lane) low = low - At(lane, col) * solved;
      high = high - At(lane + kGang, col) * solved;
    }
#pragma unroll 8
    for (int col = kGang; col < size; ++col) {
      const E solved = FromLane<kGang>(high, col - kGang);
      if (col < lane + kGang) high = high - At(lane + kGang, col) * solved;
    }
    values[lane] = low;
    values[lane + kGang] = high;
  }

  E triangle[kSolveRows * (kSolveRows - 1) / 2];
  E values[kSolveRows];
};

// Substitution, 64 unknowns at a time. Rows are divided by their pivots as they are loaded, which
// keeps division out of the chain of dependent steps.
template <typename E>
__device__ void Substitute(const Call<E>& call, Index col) {
  __shared__ UnitSystem<E> system;
  constexpr int kPerThread = kSolveRows / kSolveGroups;
  const Index count = call.window.count;
  const auto unknown = [&](Index turn) { return call.adjoint ? turn : count - 1 - turn; };
  const int row = threadIdx.x;
  const int group = threadIdx.y;
  for (Index known = 0; known < count; known += kSolveRows) {
    const int size = min(count - known, Index{kSolveRows});
    const Index i = unknown(known + row);
    E pivot{};
    E rest{};
    if (row < size) {
      pivot = call.Diagonal(i);
      if (group == 0) rest = call.At(call.x, i, col);
      E entries[kPerThread];
#pragma unroll
      for (int k = 0; k < kPerThread; ++k) {
        const int j = group + k * kSolveGroups;
        if (j < row) entries[k] = call.Entry(i, unknown(known + j));
      }
#pragma unroll
      for (int k = 0; k < kPerThread; ++k) {
        const int j = group + k * kSolveGroups;
        if (j < row) system.At(row, j) = Over(entries[k], pivot);
      }
      for (Index turn = group; turn < known; turn += kSolveGroups) {
        rest = rest - call.Entry(i, unknown(turn)) * call.At(call.result, unknown(turn), col);
      }
    }
    if (known > 0) rest = SumOverGroups<kSolveRows, kSolveGroups>(rest);
    const bool owner = group == 0 && row < size;
    if (owner) system.values[row] = Over(rest, pivot);
    __syncthreads();
    if (ThreadNumber() < kGang) system.Solve(size, row);
    __syncthreads();
    if (owner) call.At(call.result, i, col) = system.values[row];
    __syncthreads();
  }
}

template <typename E>
__device__ void CopyOutsideWindow(const Call<E>& call) {
  if (call.y.data == call.result.data) return;
  const Window& window = call.window;
  ForEachElement(call, window.count, window.slots - window.count, [&](Index i, Index col) {
    call.At(call.result, i, col) = call.y.data ? call.At(call.y, i, col) : E{};
  });
}

template <typename E>
__global__ void __launch_bounds__(kSolveRows* kSolveGroups) TrsvKernel(const Call<E> call) {
  if (blockIdx.x == call.workers) return FindZeroPivot(call);
  for (Index col = blockIdx.x; col < call.cols; col += call.workers) Substitute(call, col);
  CopyOutsideWindow(call);
}

template <typename E>
__global__ void __launch_bounds__(kWarp* kProductGroups) ProductKernel(const Call<E> call) {
  if (blockIdx.x == call.workers) return FindZeroPivot(call);
  if (call.takes_matrix) {
    MatrixTimesVector(call);
  } else {
    ElementWise(call);
  }
  CopyOutsideWindow(call);
}

}  // namespace

void ApplyCyclic(cudaStream_t stream, const CyclicCall& call) {
  const Ring& ring = call.ring;
  const Index cols = ColumnCount(call.result, ring);
  const bool trsv = call.routine == CyclicRoutine::kTrsv;
  const dim3 block = trsv ? dim3(kSolveRows, kSolveGroups) : dim3(kWarp, kProductGroups);
  const Index workers = std::min(
      Index{kMaxBlocks}, TakesMatrix(call.routine) ? CeilDiv(ring.slots, block.x) * cols
                                                   : CeilDiv(ring.slots * cols, block.x * block.y));
  Dispatch(call.result.type, [&]<Scalar T>() {
    using E = Native<T>;
    const auto input = [&](ConstView view) {
      return Strided<const E>{view.empty() ? nullptr : Input<T>(view).data, SlotStride(view, ring),
                              view.ld};
    };
    const Call<E> arguments{
        .window = Window(ring),
        .cols = cols,
        .routine = call.routine,
        .takes_matrix = TakesMatrix(call.routine),
        .adjoint = call.adjoint,
        .reads_x = call.alpha != 0.0,
        .reads_y = call.beta != 0.0,
        .alpha = ToNative<T>(call.alpha),
        .beta = ToNative<T>(call.beta),
        .a = input(call.a),
        .x = input(call.x),
        .y = input(call.y),
        .result = {Output<T>(call.result).data, SlotStride(call.result, ring), call.result.ld},
        .zero_pivot = call.zero_pivot,
        .workers = workers};
    const auto kernel = trsv ? TrsvKernel<E> : ProductKernel<E>;
    kernel<<<workers + (call.zero_pivot ? 1 : 0), block, 0, stream>>>(arguments);
  });
}

}  // namespace tilewise::gpu
