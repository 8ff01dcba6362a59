// The two passes over S and Y. Both are bound by memory, so each thread has many loads in flight,
// and S and Y are loaded with the hint that they will not be needed again.
#include "worker/device/cuda/arithmetic.cuh"
#include "worker/device/cuda/launch_cyclic.h"
#include "worker/device/cuda/ring.cuh"

namespace tilewise::gpu {
namespace {

constexpr int kPairsPerBlock = 16;
constexpr int kRowsPerLane = 8;
constexpr int kChunkRows = kWarp * kRowsPerLane;
constexpr int kThreads = 256;

template <typename R>
struct Pairs {
  explicit Pairs(const PairColumns& pairs)
      : window(pairs.ring),
        rows(pairs.s.rows),
        ld(pairs.s.ld),
        s(pairs.s.as<R>()),
        y(pairs.y.as<R>()) {}

  Window window;
  Index rows;
  Index ld;
  const R* s;
  const R* y;
};

// A warp takes one pair. A block's warps go through the rows in step, so that the vectors come from
// memory once. partials(position·2·kVectors + column of the products, blockIdx.x) gets its sums.
template <typename R, int kVectors>
__global__ void __launch_bounds__(kWarp* kPairsPerBlock)
    PartialDotsKernel(Pairs<R> pairs, const R* first_vector, const R* second_vector,
                      Matrix<double> partials) {
  const Index position = Index{blockIdx.y} * blockDim.y + threadIdx.y;
  const bool active = position < pairs.window.count;
  const Index column = active ? pairs.window.Slot(position) * pairs.ld : 0;
  double sums[2 * kVectors] = {};
  const auto add = [&](Index row) {
    const double s = __ldcs(pairs.s + column + row);
    const double y = __ldcs(pairs.y + column + row);
#pragma unroll
    for (int k = 0; k < kVectors; ++k) {
      const double v = __ldg((k == 0 ? first_vector : second_vector) + row);
      sums[2 * k] += s * v;
      sums[2 * k + 1] += y * v;
    }
  };
  for (Index first = Index{blockIdx.x} * kChunkRows; first < pairs.rows;
       first += Index{gridDim.x} * kChunkRows) {
    if (active && first + kChunkRows <= pairs.rows) {
#pragma unroll
      for (int i = 0; i < kRowsPerLane; ++i) add(first + threadIdx.x + i * kWarp);
    } else if (active) {
      for (Index row = first + threadIdx.x; row < pairs.rows; row += kWarp) add(row);
    }
    __syncthreads();
  }
#pragma unroll
  for (int c = 0; c < 2 * kVectors; ++c) {
    const double sum = WarpSum(sums[c]);
    if (active && threadIdx.x == 0) partials(position * 2 * kVectors + c, blockIdx.x) = sum;
  }
}

// Block (position, column) adds up one product.
__global__ void SumPartialsKernel(Window window, Matrix<const double> partials, Index parts,
                                  Matrix<double> products) {
  __shared__ double of_warp[kThreads / kWarp];
  double sum = 0;
  for (Index part = threadIdx.x; part < parts; part += kThreads) {
    sum += partials(blockIdx.x * gridDim.y + blockIdx.y, part);
  }
  sum = WarpSum(sum);
  if (threadIdx.x % kWarp == 0) of_warp[threadIdx.x / kWarp] = sum;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (int warp = 1; warp < kThreads / kWarp; ++warp) sum += of_warp[warp];
  products(window.Slot(blockIdx.x), blockIdx.y) = sum;
}

template <typename R>
__global__ void __launch_bounds__(kThreads)
    CombineKernel(Pairs<R> pairs, double v_factor, const R* v, const double* s_weights,
                  double y_factor, const double* y_weights, R* result) {
  const Window& window = pairs.window;
  const int end = window.first + window.count;
  const int slots = window.slots;
  for (Index row = Index{blockIdx.x} * kThreads + threadIdx.x; row < pairs.rows;
       row += Index{gridDim.x} * kThreads) {
    double s_sum = v_factor * __ldcs(v + row);
    double y_sum = 0;
    const auto add_run = [&](int from, int to) {
#pragma unroll 4
      for (int slot = from; slot < to; ++slot) {
        s_sum += __ldg(s_weights + slot) * __ldcs(pairs.s + slot * pairs.ld + row);
        y_sum += __ldg(y_weights + slot) * __ldcs(pairs.y + slot * pairs.ld + row);
      }
    };
    add_run(window.first, min(end, slots));
    add_run(0, end - slots);
    result[row] = static_cast<R>(s_sum + y_factor * y_sum);
  }
}

}  // namespace

void ProjectPairs(cudaStream_t stream, const PairColumns& pairs, std::span<const ConstView> vectors,
                  View partials, View products) {
  const Index count = pairs.ring.size();
  const Index groups = CeilDiv(count, kPairsPerBlock);
  const dim3 grid(partials.cols, groups);
  const dim3 block(kWarp, CeilDiv(count, groups));
  Dispatch(pairs.s.type, [&]<Scalar T>() {
    using R = Real<T>;
    const auto kernel = vectors.size() == 1 ? PartialDotsKernel<R, 1> : PartialDotsKernel<R, 2>;
    kernel<<<grid, block, 0, stream>>>(Pairs<R>(pairs), vectors.front().as<R>(),
                                       vectors.back().as<R>(), Output<double>(partials));
  });
  SumPartialsKernel<<<dim3(count, products.cols), kThreads, 0, stream>>>(
      Window(pairs.ring), Input<double>(partials), partials.cols, Output<double>(products));
}

void CombinePairs(cudaStream_t stream, const PairColumns& pairs, const PairWeights& weights,
                  ConstView v, View result) {
  const Index blocks = std::min(CeilDiv(result.rows, kThreads), Index{1} << 20);
  Dispatch(result.type, [&]<Scalar T>() {
    using R = Real<T>;
    CombineKernel<R><<<blocks, kThreads, 0, stream>>>(
        Pairs<R>(pairs), weights.v_factor, v.as<R>(), weights.s_weights.as<double>(),
        weights.y_factor, weights.y_weights.as<double>(), result.as<R>());
  });
}

}  // namespace tilewise::gpu
