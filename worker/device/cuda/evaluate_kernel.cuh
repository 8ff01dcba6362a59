// One kernel computes elements, and then stores or reduces them. It has two versions: the full one
// also has the rare functions, products and positions.
#pragma once

#include "worker/device/cuda/interpreter.cuh"
#include "worker/device/cuda/launch.cuh"
#include "worker/device/tallies.h"

namespace tilewise::gpu {

inline constexpr int kMaxThreads = 256;

// Each thread walks down a column or along a row, and the elements of its batch are `stride` apart.
struct Walk {
  Shape threads;
  Index length;
  bool down;
  Index stride;
  // Of a thread's position, the bits that count whole tiles. The batches of a block fill one tile.
  // If there are none, a line's elements are dealt to all of its threads in turn.
  Index tile_mask = 0;
  // The threads that reduce one slice of a column are part of a warp, or a block.
  int lane_bits = 0;
};

// Any tally, in a form that stays in registers.
struct AnyTally {
  template <typename Tally>
  __device__ static AnyTally Of(const Tally& tally) {
    if constexpr (requires { tally.sums; }) {
      return {Bits(tally.sums.small), Bits(tally.sums.middle), Bits(tally.sums.large)};
    } else if constexpr (requires { tally.rank; }) {
      return {Bits(tally.rank), Bits(tally.position)};
    } else {
      const auto cell = ToCell<ulonglong2>(tally.value);
      return {cell.x, cell.y};
    }
  }

  template <typename Tally>
  __device__ Tally As() const {
    if constexpr (requires(Tally tally) { tally.sums; }) {
      return {{FromCell<double>(words[0]), FromCell<double>(words[1]), FromCell<double>(words[2])}};
    } else if constexpr (requires(Tally tally) { tally.rank; }) {
      return {FromCell<int64_t>(words[0]), FromCell<int64_t>(words[1])};
    } else {
      return {FromCell<typename Tally::Value>(ulonglong2{words[0], words[1]})};
    }
  }

  uint64_t words[3];
};

// What becomes of the elements.
struct Sink {
  bool reduces;
  Walked to;
  Measure measure;
  ScalarType type;
  element::Results results;
  AnyTally empty;
};

template <typename E, Measure kMeasure, Measure... kOthers, typename Visitor>
__device__ __forceinline__ void WithOneOf(Measure measure, Visitor visit) {
  if constexpr (element::kTallies<kMeasure, E>) {
    if (measure == kMeasure) return visit(element::TallyFor<kMeasure, E>{}, E{});
  }
  if constexpr (sizeof...(kOthers) > 0) WithOneOf<E, kOthers...>(measure, visit);
}

// Calls visit(tally, E{}) with a tally of the kind that the sink needs.
template <typename Cell, bool kFull, typename Visitor>
__device__ __forceinline__ void WithTally(const Sink& sink, Visitor visit) {
  WithElement<Cell>(static_cast<int>(sink.type), [&](auto zero) {
    using E = decltype(zero);
    if constexpr (kFull) {
      if (sink.measure >= Measure::kProduct) {
        return WithOneOf<E, Measure::kArgMax, Measure::kArgMin, Measure::kProduct,
                         Measure::kRealProduct>(sink.measure, visit);
      }
    }
    WithOneOf<E, Measure::kSum, Measure::kNorm, Measure::kLargest, Measure::kMax, Measure::kMin>(
        sink.measure, visit);
  });
}

// `at` is the term's place in its line.
template <typename Tally, typename E>
__device__ __forceinline__ void AddAt(Tally& tally, E term, [[maybe_unused]] Index at) {
  if constexpr (requires { tally.rank; }) {
    tally.Add(term, at);
  } else {
    tally.Add(term);
  }
}

// Returns whether this thread is the first of its slice, and so holds the slice's tally.
template <typename Tally>
__device__ bool MergeLanes(Tally& tally, int lanes, void* shared) {
  const int thread = threadIdx.x + threadIdx.y * blockDim.x;
  const int in_warp = min(lanes, kWarp);
  const LaneMask group = kAllLanes >> (kWarp - in_warp) << (thread % kWarp & -in_warp);
  for (int distance = in_warp / 2; distance > 0; distance /= 2) {
    AnyTally other = AnyTally::Of(tally);
#pragma unroll
    for (size_t k = 0; k < sizeof(Tally) / 8; ++k) {
      other.words[k] = __shfl_xor_sync(group, other.words[k], distance);
    }
    tally.Merge(other.As<Tally>());
  }
  if (lanes > kWarp) {
    auto* const warps = static_cast<Tally*>(shared);
    __syncthreads();  // The program's registers lie there.
    if (thread % kWarp == 0) warps[thread / kWarp] = tally;
    __syncthreads();
    for (int warp = 1; thread == 0 && warp < lanes / kWarp; ++warp) tally.Merge(warps[warp]);
    __syncthreads();
  }
  return (thread & (lanes - 1)) == 0;
}

template <typename Cell>
__device__ __forceinline__ void Store(const Batch<Cell>& values, int count, char* at,
                                      const Walked& to) {
  WithWord<Cell>(to.size, [&](auto word) {
    using Word = decltype(word);
#pragma unroll
    for (int k = 0; k < kBatch<Cell>; ++k, at += to.jump) {
      if (k < count) *reinterpret_cast<Word*>(at) = FromCell<Word>(values[k]);
    }
  });
}

// Three blocks for each multiprocessor were fastest: with four, the batches spill.
template <typename Cell, bool kFull>
__global__ void __launch_bounds__(kMaxThreads, 3)
    EvaluateKernel(const __grid_constant__ Walk walk, const __grid_constant__ Sink sink,
                   const __grid_constant__ Code code) {
  extern __shared__ ulonglong2 shared[];
  constexpr int kCount = kBatch<Cell>;
  const Interpreter<Cell, kFull> interpreter(code, shared);
  const Index stride = walk.stride;
  ForEach(walk.threads.rows, walk.threads.cols, [&](Index i, Index j) {
    AnyTally state = sink.empty;
    const Index thread = walk.down ? i : j;
    for (Index at = thread + (thread & walk.tile_mask) * (kCount - 1); at < walk.length;
         at += kCount * stride) {
      int count = kCount;
      if (walk.length - at <= (kCount - 1) * stride) {
        count = 1;
        for (Index next = at + stride; next < walk.length; next += stride) ++count;
      }
      const Index row = walk.down ? at : i;
      const Index col = walk.down ? j : at;
      Batch<Cell> values = {};
      interpreter.Run(row, col, count, values);
      if (!sink.reduces) return Store<Cell>(values, count, sink.to.At(row, col), sink.to);
      WithTally<Cell, kFull>(sink, [&](auto empty, auto zero) {
        auto tally = state.As<decltype(empty)>();
#pragma unroll
        for (int k = 0; k < kCount; ++k) {
          if (k < count) AddAt(tally, FromCell<decltype(zero)>(values[k]), at + k * stride);
        }
        state = AnyTally::Of(tally);
      });
    }
    if (!sink.reduces) return;
    WithTally<Cell, kFull>(sink, [&](auto empty, auto) {
      auto tally = state.As<decltype(empty)>();
      if (walk.lane_bits > 0 && !MergeLanes(tally, 1 << walk.lane_bits, shared)) return;
      sink.results.Set(walk.down ? j : i, walk.down ? i >> walk.lane_bits : j, tally);
    });
  });
}

using EvaluateKernelPointer = void (*)(Walk, Sink, Code);

// The full version for cells of so many bytes. It is compiled in a file of its own.
EvaluateKernelPointer FullEvaluateKernel(int64_t cell_bytes);

}  // namespace tilewise::gpu
