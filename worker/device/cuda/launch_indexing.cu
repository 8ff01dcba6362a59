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

// A thread takes one row of a few columns: they share its index, and their reads overlap.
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

constexpr int kListThreads = 256;
constexpr int kRowsPerThread = 4;
constexpr Index kRowsPerBlock = kListThreads * kRowsPerThread;

// For a long list of rows. The card works on one column at a time, which stays in its cache, and no
// branch comes between a thread's reads.
template <typename E>
__global__ void __launch_bounds__(kListThreads)
    GatherListedRowsKernel(Array<const E> from, Selection rows, Selection cols, Array<E> to) {
  const Index top = blockIdx.x * kRowsPerBlock + threadIdx.x;
  Index sources[kRowsPerThread];
#pragma unroll
  for (int k = 0; k < kRowsPerThread; ++k) {
    const Index i = top + k * kListThreads;
    const Index index = rows.list[i < rows.count ? i : rows.count - 1];
    sources[k] = index < 0 ? index + rows.size : index;
  }
  for (Index j = blockIdx.y; j < cols.count; j += gridDim.y) {
    const E* const column = &from.at(0, cols(j));
    E* const output = &to.at(0, j);
    E elements[kRowsPerThread];
#pragma unroll
    for (int k = 0; k < kRowsPerThread; ++k) elements[k] = column[sources[k]];
#pragma unroll
    for (int k = 0; k < kRowsPerThread; ++k) {
      if (top + k * kListThreads < rows.count) output[top + k * kListThreads] = elements[k];
    }
  }
}

template <typename E>
void LaunchGather(cudaStream_t stream, const Strided& from, const Chosen& chosen, View to) {
  if (!chosen.pointwise && chosen.rows.list != nullptr && chosen.rows.step == 1 &&
      to.rows >= kRowsPerBlock && from.row_step == 1 && !from.conjugate) {
    const dim3 grid(CeilDiv(to.rows, kRowsPerBlock), std::min(to.cols, Index{kMaxBlocks}));
    GatherListedRowsKernel<<<grid, kListThreads, 0, stream>>>(Reading<E>(from), chosen.rows,
                                                              chosen.cols, Writing<E>(to));
    return;
  }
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
