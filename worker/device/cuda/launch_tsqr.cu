// One level of TSQR's tree, with a block for each tile.
#include "worker/device/cuda/arithmetic.cuh"
#include "worker/device/cuda/launch_lapack.h"

namespace tilewise::gpu {
namespace {

constexpr int kFactorThreads = 1024;
constexpr int kMultiplyThreads = 128;

template <typename E>
struct Tile {
  __device__ Tile(Shape leaf, Matrix<E> whole) : n(leaf.cols) {
    const Index height = leaf.rows / gridDim.x;
    rows = blockIdx.x + 1 < gridDim.x ? height : leaf.rows - blockIdx.x * height;
    a = {&whole(blockIdx.x * height, 0), whole.ld};
  }

  int rows;
  int n;
  Matrix<E> a;
};

// By one warp, as LAPACK's larfg: turns column k into β and v, and returns τ. The work is done on a
// copy scaled by a power of two, so that no square overflows or underflows.
template <typename E>
__device__ E MakeReflector(const Tile<E>& tile, int k) {
  using R = Part<E>;
  E* const x = &tile.a(0, k);
  const int first = k + 1 + threadIdx.x;
  R largest = 0;
  for (int i = first; i < tile.rows; i += kWarp) largest = fmax(largest, LargestPart(x[i]));
  largest = WarpMax(largest);
  if (largest == 0 && Im(x[k]) == 0) return E{};
  const int exponent = ilogb(fmax(largest, LargestPart(x[k])));
  const auto scaled = [&](E value) {
    return Make<E>(scalbn(Re(value), -exponent), scalbn(Im(value), -exponent));
  };
  const E alpha = scaled(x[k]);
  R square = 0;
  for (int i = first; i < tile.rows; i += kWarp) square += SquaredMagnitude(scaled(x[i]));
  const R beta = -copysign(sqrt(WarpSum(square) + SquaredMagnitude(alpha)), Re(alpha));
  const E factor = Reciprocal(alpha - Make<E>(beta));
  for (int i = first; i < tile.rows; i += kWarp) x[i] = factor * scaled(x[i]);
  __syncwarp();
  if (threadIdx.x == 0) x[k] = Make<E>(scalbn(beta, exponent));
  return (1 / beta) * (Make<E>(beta) - alpha);
}

// Applies I − τ·v·vᴴ, with v in column k, to the later columns, a warp for each.
template <typename E>
__device__ void Reflect(const Tile<E>& tile, int k, E tau) {
  const E* const stored = &tile.a(0, k);
  const auto v = [&](int i) { return i == k ? Make<E>(1) : stored[i]; };
  const int first = k + threadIdx.x % kWarp;
  for (int j = k + 1 + threadIdx.x / kWarp; j < tile.n; j += kFactorThreads / kWarp) {
    E* const column = &tile.a(0, j);
    E product{};
    for (int i = first; i < tile.rows; i += kWarp) product = product + Conj(v(i)) * column[i];
    product = tau * WarpSum(product);
    for (int i = first; i < tile.rows; i += kWarp) column[i] = column[i] - v(i) * product;
  }
  __syncthreads();
}

// LAPACK's geqr2, then org2r.
template <typename E>
__global__ void __launch_bounds__(kFactorThreads)
    FactorTilesKernel(Shape shape, Matrix<E> leaf, Matrix<E> stack) {
  __shared__ E tau[kLeaf<E>];
  const Tile<E> tile(shape, leaf);
  const int n = tile.n;
  for (int k = 0; k < n; ++k) {
    if (threadIdx.x < kWarp) {
      const E value = MakeReflector(tile, k);
      if (threadIdx.x == 0) tau[k] = value;
    }
    __syncthreads();
    Reflect(tile, k, Conj(tau[k]));
  }
  for (int index = threadIdx.x; index < n * n; index += kFactorThreads) {
    const int i = index % n;
    const int j = index / n;
    stack(Index{blockIdx.x} * n + i, j) = i <= j ? tile.a(i, j) : E{};
  }
  for (int k = n - 1; k >= 0; --k) {
    Reflect(tile, k, tau[k]);
    for (int i = threadIdx.x; i < tile.rows; i += kFactorThreads) {
      E& entry = tile.a(i, k);
      entry = i < k ? E{} : i == k ? Make<E>(1) - tau[k] : E{} - tau[k] * entry;
    }
    __syncthreads();
  }
}

template <typename E>
__global__ void __launch_bounds__(kMultiplyThreads)
    MultiplyTilesKernel(Shape shape, Matrix<const E> stack, Matrix<E> leaf) {
  const Tile<E> tile(shape, leaf);
  for (int i = threadIdx.x; i < tile.rows; i += kMultiplyThreads) {
    E row[kLeaf<E>];
#pragma unroll
    for (int k = 0; k < kLeaf<E>; ++k) row[k] = k < tile.n ? tile.a(i, k) : E{};
#pragma unroll 1
    for (int j = 0; j < tile.n; ++j) {
      const E* const column = &stack(Index{blockIdx.x} * tile.n, j);
      E sum{};
#pragma unroll
      for (int k = 0; k < kLeaf<E>; ++k) {
        if (k < tile.n) sum = sum + row[k] * column[k];
      }
      tile.a(i, j) = sum;
    }
  }
}

}  // namespace

void FactorTiles(cudaStream_t stream, View leaf, View stack) {
  Dispatch(leaf.type, [&]<Scalar T>() {
    FactorTilesKernel<<<stack.rows / stack.cols, kFactorThreads, 0, stream>>>(
        leaf.shape(), Output<T>(leaf), Output<T>(stack));
  });
}

void MultiplyTiles(cudaStream_t stream, ConstView stack, View leaf) {
  Dispatch(leaf.type, [&]<Scalar T>() {
    MultiplyTilesKernel<<<stack.rows / stack.cols, kMultiplyThreads, 0, stream>>>(
        leaf.shape(), Input<T>(stack), Output<T>(leaf));
  });
}

}  // namespace tilewise::gpu
