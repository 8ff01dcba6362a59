#include "worker/device/cuda/launch.cuh"
#include "worker/device/cuda/launch_indexing.h"
#include "worker/device/index_math.h"

namespace tilewise::gpu {
namespace {

using indexing::Array;
using indexing::Chosen;
using indexing::Reading;
using indexing::Selection;
using indexing::WithElement;
using indexing::Writing;

__global__ void EnumerateKernel(Index count, Selection slice, GlobalIndices indices, int64_t* to) {
  ForEach(count, 1, [&](Index i, Index) { to[i] = slice(indices(i)); });
}

__global__ void FindOutsideKernel(Selection list, unsigned long long* first) {
  ForEach(list.count, 1, [&](Index i, Index) {
    if (list(i) < 0 || list(i) >= list.size) atomicMin(first, static_cast<unsigned long long>(i));
  });
}

__global__ void LocateKernel(Selection selection, indexing::Dealing dealing, int64_t* owners,
                             int64_t* locals) {
  ForEach(selection.count, 1,
          [&](Index i, Index) { dealing.Locate(selection(i), owners[i], locals[i]); });
}

// A thread takes one row of a few columns: they share its index, and their reads overlap. More
// columns at a time would not fit the cache, on which rows in a random order rely.
constexpr int kColumnsPerThread = 4;

template <typename E>
__global__ void GatherKernel(Shape shape, Array<const E> from, Chosen chosen, Array<E> to) {
  const Index groups = (shape.cols + kColumnsPerThread - 1) / kColumnsPerThread;
  ForEach(shape.rows, groups, [&](Index i, Index group) {
    const Index row = chosen.rows(i);
    const Index first = group * kColumnsPerThread;
    E elements[kColumnsPerThread];
#pragma unroll
    for (int k = 0; k < kColumnsPerThread; ++k) {
      if (first + k >= shape.cols) break;
      elements[k] = from(row, chosen.cols(chosen.pointwise ? i : first + k));
    }
#pragma unroll
    for (int k = 0; k < kColumnsPerThread; ++k) {
      if (first + k < shape.cols) to.at(i, first + k) = elements[k];
    }
  });
}

template <typename E>
void LaunchGather(cudaStream_t stream, const Strided& from, const Chosen& chosen, View to) {
  const Launch launch = Cover({to.rows, CeilDiv(to.cols, kColumnsPerThread)});
  GatherKernel<<<launch.grid, launch.block, 0, stream>>>(to.shape(), Reading<E>(from), chosen,
                                                         Writing<E>(to));
}

template <typename E>
__global__ void SearchKernel(Shape shape, indexing::Searching how, Array<const E> sorted,
                             Index length, Array<const E> values, Array<int64_t> to) {
  ForEach(shape.rows, shape.cols, [&](Index i, Index j) {
    to.at(i, j) = indexing::PlaceAmong(how, sorted, length, values(i, j));
  });
}

template <typename E>
void LaunchSearch(cudaStream_t stream, const indexing::Searching& how, const Strided& sorted,
                  Index length, const Strided& values, View to) {
  const Launch launch = Cover(to.shape());
  SearchKernel<<<launch.grid, launch.block, 0, stream>>>(
      to.shape(), how, Reading<E>(sorted), length, Reading<E>(values), Writing<int64_t>(to));
}

}  // namespace

void Enumerate(cudaStream_t stream, const Selection& slice, const GlobalIndices& indices, View to) {
  const Launch launch = Cover(to.shape());
  EnumerateKernel<<<launch.grid, launch.block, 0, stream>>>(to.rows, slice, indices,
                                                            to.as<int64_t>());
}

void FindOutside(cudaStream_t stream, const Selection& list, View first) {
  const Launch launch = Cover({list.count, 1});
  FindOutsideKernel<<<launch.grid, launch.block, 0, stream>>>(
      list, reinterpret_cast<unsigned long long*>(first.data));
}

void Locate(cudaStream_t stream, const Selection& selection, const Axis& axis, View owners,
            View locals) {
  const Launch launch = Cover(owners.shape());
  LocateKernel<<<launch.grid, launch.block, 0, stream>>>(
      selection, indexing::Dealing::Of(axis), owners.as<int64_t>(), locals.as<int64_t>());
}

void Gather(cudaStream_t stream, const Strided& from, const Chosen& chosen, View to) {
  WithElement(to.type, [&](auto zero) { LaunchGather<decltype(zero)>(stream, from, chosen, to); });
}

void Search(cudaStream_t stream, const indexing::Searching& how, const Strided& sorted,
            Index length, const Strided& values, View to) {
  WithElement(values.type, [&](auto zero) {
    LaunchSearch<decltype(zero)>(stream, how, sorted, length, values, to);
  });
}

}  // namespace tilewise::gpu
