#include <cstring>

#include "worker/device/cuda/launch.cuh"
#include "worker/device/cuda/launch_arrays.h"
#include "worker/device/tallies.h"

namespace tilewise::gpu {
namespace {

// The terms of a line are dealt in turn to its threads, of which each slice has 2^lane_bits.
// Neighbouring threads take one column's terms, or else neighbouring rows.
struct Deal {
  Shape threads;
  Index length;
  int lane_bits;
  bool by_rows;
};

template <typename Tally>
__device__ Tally FromOtherLane(Tally tally, unsigned group, int distance) {
  double words[sizeof(Tally) / sizeof(double)];
  memcpy(words, &tally, sizeof tally);
  for (double& word : words) word = __shfl_xor_sync(group, word, distance);
  memcpy(&tally, words, sizeof tally);
  return tally;
}

template <typename Tally, typename E>
__global__ void ReduceKernel(Deal deal, Matrix<const E> a, Matrix<const E> b,
                             element::Results results) {
  // The terms that a thread loads before it adds: enough to keep the memory busy.
  constexpr int kBatch = sizeof(E) == 4 ? 8 : 4;
  const Index stride = deal.by_rows ? deal.threads.cols : deal.threads.rows;
  const Index a_step = stride * (deal.by_rows ? a.ld : 1);
  const Index b_step = stride * (deal.by_rows ? b.ld : 1);
  const int lanes = 1 << deal.lane_bits;
  const unsigned lane = (threadIdx.x + threadIdx.y * blockDim.x) % kWarp;
  const unsigned group = 0xffffffffu >> (kWarp - lanes) << (lane & -lanes);
  ForEach(deal.threads.rows, deal.threads.cols, [&](Index i, Index j) {
    const Index first = deal.by_rows ? j : i;
    const E* x = &a(i, j);
    const E* y = &b(i, j);
    Tally tally{};
    for (Index left = deal.length - first; left > 0; left -= kBatch * stride) {
      E xs[kBatch] = {};  // Zeros add nothing to any measure.
      E ys[kBatch] = {};
#pragma unroll
      for (int k = 0; k < kBatch; ++k, x += a_step, y += b_step) {
        if (k * stride >= left) continue;
        xs[k] = *x;
        if constexpr (Tally::kPairs) ys[k] = *y;
      }
#pragma unroll
      for (int k = 0; k < kBatch; ++k) tally.Add(xs[k], ys[k]);
    }
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
      tally.Merge(FromOtherLane(tally, group, distance));
    }
    if ((lane & (lanes - 1)) != 0) return;
    results.Set(deal.by_rows ? i : j, first >> deal.lane_bits, tally.Result());
  });
}

template <Measure kMeasure, Scalar T>
void LaunchReduce(cudaStream_t stream, LineReduction how, ConstView a, ConstView b, View to) {
  using E = element::Of<T>;
  using Tally = std::conditional_t<element::kNeedsCare<kMeasure, T>, element::CarefulNorm<E>,
                                   element::Tally<kMeasure, E>>;
  Deal deal{to.shape(), a.cols, 0, true};
  if (how.lines == Lines::kColumns) {
    const unsigned lanes = std::clamp<Index>(a.rows / 4, 1, Index{kWarp});
    const int lane_bits = std::bit_width(lanes) - 1;
    deal = {{to.cols << lane_bits, to.rows}, a.rows, lane_bits, false};
  }
  const auto terms = [](ConstView view) {
    return Matrix<const E>{reinterpret_cast<const E*>(view.data), view.ld};
  };
  const Launch launch = Cover(deal.threads);
  ReduceKernel<Tally><<<launch.grid, launch.block, 0, stream>>>(deal, terms(a), terms(b),
                                                                element::Results(to, how.divisor));
}

template <Scalar T>
void ReduceAs(cudaStream_t stream, LineReduction how, ConstView a, ConstView b, View to) {
  element::DispatchMeasure(
      how.measure, [&]<Measure kMeasure>() { LaunchReduce<kMeasure, T>(stream, how, a, b, to); });
}

}  // namespace

void Reduce(cudaStream_t stream, LineReduction how, ConstView a, ConstView b, View to) {
  Dispatch(a.type, [&]<Scalar T>() { ReduceAs<T>(stream, how, a, b, to); });
}

}  // namespace tilewise::gpu
