// Scans in a fixed order, which CUB's do not have: the totals of slices are scanned first, and each
// slice then goes on from the total before it.
#include "worker/device/cuda/launch.cuh"
#include "worker/device/cuda/launch_indexing.h"
#include "worker/device/index_math.h"

namespace tilewise::gpu {
namespace {

using element::Convert;
using element::ImagPart;
using element::RealPart;
using indexing::Array;

constexpr Index kSlice = 64;
// So many lines fill the card with one thread each.
constexpr Index kManyLines = 1 << 16;

// Each kind of running total is made Of an element, is joined with a later one, and has a Value.
template <typename T>
struct Sum {
  __device__ static Sum Of(T x) { return {x}; }
  __device__ Sum Then(Sum later) const { return {total + later.total}; }
  __device__ T Value() const { return total; }

  T total;
};

struct WholeProduct {
  __device__ static WholeProduct Of(int64_t x) { return {static_cast<uint64_t>(x)}; }
  __device__ WholeProduct Then(WholeProduct later) const { return {total * later.total}; }
  __device__ int64_t Value() const { return static_cast<int64_t>(total); }

  uint64_t total;
};

// fraction·2^exponent. A slice's own product may be out of range where the running one is not.
template <typename T>
struct ScaledProduct {
  using Wide = std::conditional_t<element::kIsReal<T>, double, element::Wide>;

  __device__ static Wide Shifted(Wide x, int bits) {
    if constexpr (element::kIsReal<T>) {
      return ldexp(x, bits);
    } else {
      return {ldexp(x.re, bits), ldexp(x.im, bits)};
    }
  }
  __device__ static ScaledProduct Normalized(Wide x, int64_t exponent) {
    const double size = fmax(fabs(RealPart(x)), fabs(ImagPart(x)));
    int bits = 0;
    if (isfinite(size)) frexp(size, &bits);
    return {Shifted(x, -bits), exponent + bits};
  }
  __device__ static ScaledProduct Of(T x) { return Normalized(Convert<Wide>(x), 0); }
  __device__ ScaledProduct Then(ScaledProduct later) const {
    return Normalized(fraction * later.fraction, exponent + later.exponent);
  }
  __device__ T Value() const {
    constexpr int kBeyond = 4096;
    const int64_t bits = exponent < -kBeyond ? -kBeyond : exponent > kBeyond ? kBeyond : exponent;
    return Convert<T>(Shifted(fraction, static_cast<int>(bits)));
  }

  Wide fraction;
  int64_t exponent;
};

// What is scanned: the caller's elements, or in place the totals of slices.
template <typename Total, typename E, typename T>
struct Elementwise {
  __device__ Total Read(Index i, Index line) const {
    const Total term = Total::Of(indexing::Term(from(i, line)));
    return i == 0 && before != nullptr ? Total::Of(before[line]).Then(term) : term;
  }
  __device__ void Write(Index i, Index line, Total total) const { to.at(i, line) = total.Value(); }

  Array<const E> from;
  const T* before;
  Array<T> to;
};

template <typename Total>
struct Totals {
  __device__ Total Read(Index i, Index line) const { return data[line + i * lines]; }
  __device__ void Write(Index i, Index line, Total total) const { data[line + i * lines] = total; }

  Total* data;
  Index lines;
};

// Finds each slice's total, or, once those have been scanned, writes its running ones.
template <typename Total, typename Terms>
__global__ void SliceKernel(Shape shape, Index slice, Terms terms, Totals<Total> totals,
                            bool writes) {
  ForEach(shape.cols, (shape.rows + slice - 1) / slice, [&](Index line, Index k) {
    const Index first = k * slice;
    const Index end = first + slice < shape.rows ? first + slice : shape.rows;
    Total total = terms.Read(first, line);
    if (writes && k > 0) total = totals.Read(k - 1, line).Then(total);
    if (writes) terms.Write(first, line, total);
    // Reads in batches, since a read cannot pass the write before it.
    constexpr int kBatch = 4;
    for (Index i = first + 1; i < end; i += kBatch) {
      Total batch[kBatch];
#pragma unroll
      for (int b = 0; b < kBatch; ++b) {
        if (i + b < end) batch[b] = terms.Read(i + b, line);
      }
#pragma unroll
      for (int b = 0; b < kBatch; ++b) {
        if (i + b >= end) break;
        total = total.Then(batch[b]);
        if (writes) terms.Write(i + b, line, total);
      }
    }
    if (!writes) totals.Write(k, line, total);
  });
}

// The lines are the columns of `shape`.
template <typename Total, typename Terms>
void ScanTerms(cudaStream_t stream, Shape shape, const Terms& terms, Total* work) {
  const Index slice = shape.cols >= kManyLines ? shape.rows : kSlice;
  const Index slices = CeilDiv(shape.rows, slice);
  const Totals<Total> totals{work, shape.cols};
  const Launch launch = Cover({shape.cols, slices});
  if (slices > 1) {
    SliceKernel<<<launch.grid, launch.block, 0, stream>>>(shape, slice, terms, totals, false);
    ScanTerms(stream, {slices, shape.cols}, totals, work + slices * shape.cols);
  }
  SliceKernel<<<launch.grid, launch.block, 0, stream>>>(shape, slice, terms, totals, true);
}

template <typename E>
void LaunchScan(cudaStream_t stream, const indexing::Scanning& how, const Strided& from,
                ConstView before, View to, View work) {
  using T = decltype(indexing::Term(E{}));
  using Product = std::conditional_t<std::is_integral_v<T>, WholeProduct, ScaledProduct<T>>;
  const Shape shape = indexing::ShapeOf(to, how.lines);
  const Array<const E> input = indexing::Reading<E>(from, how.lines);
  const T* const start = before.empty() ? nullptr : reinterpret_cast<const T*>(before.data);
  const Array<T> output = indexing::Writing<T>(to, how.lines);
  if (how.product) {
    ScanTerms(stream, shape, Elementwise<Product, E, T>{input, start, output},
              reinterpret_cast<Product*>(work.data));
  } else {
    ScanTerms(stream, shape, Elementwise<Sum<T>, E, T>{input, start, output},
              reinterpret_cast<Sum<T>*>(work.data));
  }
}

constexpr Index kSegment = 16 * kWarp;
constexpr Index kNonzeroThreads = 256;

// A warp counts what is not 0 in a segment, or, once the counts have been scanned, lists it.
template <typename E>
__global__ void NonzeroKernel(Index length, const E* from, Index first, Sum<int64_t>* counts,
                              int64_t* positions) {
  const Index segment = (blockIdx.x * kNonzeroThreads + threadIdx.x) / kWarp;
  const int lane = threadIdx.x % kWarp;
  if (segment * kSegment >= length) return;
  Index found = positions != nullptr && segment > 0 ? counts[segment - 1].total : 0;
  for (Index i = segment * kSegment + lane; i < (segment + 1) * kSegment; i += kWarp) {
    const bool kept = i < length && Convert<Bool>(from[i]) != 0;
    const LaneMask votes = __ballot_sync(kAllLanes, kept);
    if (kept && positions != nullptr) {
      positions[found + __popcll(votes & ((LaneMask{1} << lane) - 1))] = first + i;
    }
    found += __popcll(votes);
  }
  if (positions == nullptr && lane == 0) counts[segment].total = found;
}

template <typename E>
void LaunchNonzero(cudaStream_t stream, ConstView from, Index first, View positions, View count,
                   View work) {
  const Index segments = CeilDiv(from.rows, kSegment);
  const Index blocks = CeilDiv(segments * kWarp, kNonzeroThreads);
  const E* const elements = reinterpret_cast<const E*>(from.data);
  auto* const counts = reinterpret_cast<Sum<int64_t>*>(work.data);
  NonzeroKernel<<<blocks, kNonzeroThreads, 0, stream>>>(from.rows, elements, first, counts,
                                                        nullptr);
  ScanTerms(stream, {segments, 1}, Totals<Sum<int64_t>>{counts, 1}, counts + segments);
  NonzeroKernel<<<blocks, kNonzeroThreads, 0, stream>>>(from.rows, elements, first, counts,
                                                        positions.as<int64_t>());
  cudaMemcpyAsync(count.data, counts + segments - 1, sizeof(int64_t), cudaMemcpyDefault, stream);
}

}  // namespace

void Scan(cudaStream_t stream, const indexing::Scanning& how, const Strided& from, ConstView before,
          View to, View work) {
  indexing::WithElement(from.type, [&](auto zero) {
    LaunchScan<decltype(zero)>(stream, how, from, before, to, work);
  });
}

void FindNonzero(cudaStream_t stream, ConstView from, Index first, View positions, View count,
                 View work) {
  indexing::WithElement(from.type, [&](auto zero) {
    LaunchNonzero<decltype(zero)>(stream, from, first, positions, count, work);
  });
}

}  // namespace tilewise::gpu
