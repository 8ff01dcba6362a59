// The kernels that sort: Sort itself, and Scatter, which orders the positions that repeat.
#include "core/indexing/sort_bytes.h"
#include "worker/device/cuda/launch.cuh"
#include "worker/device/cuda/launch_indexing.h"
#include "worker/device/cuda/radix_sort.h"
#include "worker/device/index_math.h"

namespace tilewise::gpu {
namespace {

using indexing::Array;
using indexing::Chosen;
using indexing::Reading;
using indexing::Selection;
using indexing::Sorting;
using indexing::Writing;

// Keys and the numbers of their items, in the SortBytes at `work`.
struct Pairs {
  Pairs(std::byte* work, Index length)
      : count(length),
        keys{reinterpret_cast<uint64_t*>(work), reinterpret_cast<uint64_t*>(work) + length},
        items{reinterpret_cast<int64_t*>(work) + 2 * length,
              reinterpret_cast<int64_t*>(work) + 3 * length},
        counters{work + 32 * length,
                 static_cast<size_t>(indexing::SortBytes(length) - 32 * length)} {}

  Index count;
  Alternating<uint64_t> keys;
  Alternating<int64_t> items;
  Counters counters;
};

// The bits of the numbers below `size`.
Bits BitsBelow(Index size) { return {0, std::max<int>(1, std::bit_width<uint64_t>(size - 1))}; }

template <typename E>
Bits BitsOf() {
  if (std::is_same_v<E, Bool>) return {0, 1};
  // As a float64, a float32 ends in 29 zeros.
  return {sizeof(decltype(element::RealPart(E{}))) == 4 ? 29 : 0, 64};
}

template <typename Key>
__global__ void KeysKernel(Index count, Key key, bool first, uint64_t* keys, int64_t* items) {
  ForEach(count, 1, [&](Index s, Index) {
    if (first) items[s] = s;
    keys[s] = key(first ? s : items[s]);
  });
}

// Orders the items by key(item), stably. The first pass also numbers them.
template <typename Key>
cudaError_t SortBy(cudaStream_t stream, Key key, Bits bits, bool first, Pairs& pairs) {
  const Launch launch = Cover({pairs.count, 1});
  KeysKernel<<<launch.grid, launch.block, 0, stream>>>(pairs.count, key, first, pairs.keys.current,
                                                       pairs.items.current);
  return RadixSort(stream, pairs.count, bits, pairs.keys, pairs.items, pairs.counters);
}

// Items are numbered line after line.
template <typename E>
struct ElementKey {
  __device__ uint64_t operator()(Index item) const {
    const Index line = item < length ? 0 : item / length;
    const auto key = indexing::KeyOf(from(item - line * length, line), descending);
    return low ? key.low : key.high;
  }

  Array<const E> from;
  Index length;
  bool descending;
  bool low;
};

struct LineKey {
  __device__ uint64_t operator()(Index item) const { return item / length; }

  Index length;
};

template <typename E>
__global__ void WriteSortedKernel(Shape shape, Index first, const int64_t* items,
                                  Array<const E> from, Array<E> values, Array<int64_t> positions) {
  ForEach(shape.rows, shape.cols, [&](Index i, Index j) {
    const Index position = items[i + j * shape.rows] - j * shape.rows;
    if (values.data != nullptr) values.at(i, j) = from(position, j);
    if (positions.data != nullptr) positions.at(i, j) = first + position;
  });
}

// From its bits, since arithmetic need not keep the sign of NaN.
__device__ float SignedNan(float sign) { return __int_as_float(sign < 0 ? -1 : INT32_MAX); }
__device__ double SignedNan(double sign) { return __longlong_as_double(sign < 0 ? -1 : INT64_MAX); }

// A descending sort is that of the negatives. NaN gets the sign that sends it to its end.
template <typename R>
__global__ void LoadRealsKernel(Index count, R sign, Array<const R> from, R* keys) {
  ForEach(count, 1, [&](Index i, Index) {
    const R x = from(i);
    keys[i] = isnan(x) ? SignedNan(sign) : sign * x;
  });
}

template <typename R>
__global__ void StoreRealsKernel(Index count, R sign, const R* keys, Array<R> to) {
  ForEach(count, 1, [&](Index i, Index) { to.at(i) = sign * keys[i]; });
}

// The values of one real line need no items, which halves the traffic.
template <typename R>
cudaError_t SortReals(cudaStream_t stream, bool descending, Array<const R> from, Array<R> to,
                      const Pairs& room) {
  const R sign = descending ? -1 : 1;
  Alternating<R> keys{to.down == 1 ? to.data : reinterpret_cast<R*>(room.keys.spare),
                      reinterpret_cast<R*>(room.keys.current)};
  const Launch launch = Cover({room.count, 1});
  LoadRealsKernel<<<launch.grid, launch.block, 0, stream>>>(room.count, sign, from, keys.current);
  const cudaError_t code = RadixSort(stream, room.count, keys, room.counters);
  if (keys.current != to.data || descending) {
    StoreRealsKernel<<<launch.grid, launch.block, 0, stream>>>(room.count, sign, keys.current, to);
  }
  return code;
}

// From the least significant key to the most, which is the line.
template <typename E>
cudaError_t SortLines(cudaStream_t stream, const Sorting& how, const Strided& input, View values,
                      View positions, View work) {
  const Shape shape = indexing::ShapeOf(values.empty() ? positions : values, how.lines);
  const Array<const E> from = Reading<E>(input, how.lines);
  Pairs pairs(work.data, shape.elements());
  if constexpr (std::is_floating_point_v<E>) {
    if (shape.cols == 1 && positions.empty()) {
      return SortReals(stream, how.descending, from, Writing<E>(values, how.lines), pairs);
    }
  }
  constexpr int kKeys = element::kIsReal<E> ? 1 : 2;
  cudaError_t code = cudaSuccess;
  for (int pass = 0; pass < kKeys && code == cudaSuccess; ++pass) {
    const ElementKey<E> key{from, shape.rows, how.descending, pass + 1 < kKeys};
    code = SortBy(stream, key, BitsOf<E>(), pass == 0, pairs);
  }
  if (code == cudaSuccess && shape.cols > 1) {
    code = SortBy(stream, LineKey{shape.rows}, BitsBelow(shape.cols), false, pairs);
  }
  if (code != cudaSuccess) return code;
  const Launch launch = Cover(shape);
  WriteSortedKernel<<<launch.grid, launch.block, 0, stream>>>(
      shape, how.first, pairs.items.current, from, Writing<E>(values, how.lines),
      Writing<int64_t>(positions, how.lines));
  return cudaSuccess;
}

struct PointKey {
  __device__ uint64_t operator()(Index i) const { return rows(i) + cols(i) * rows.size; }

  Selection rows;
  Selection cols;
};

// The entries of a selection, in an order in which equal ones are neighbours and keep their order.
struct Grouped {
  __device__ Index Entry(Index s) const { return entries != nullptr ? entries[s] : s; }

  // Where the group begins that ends with `s`, or −1 if it goes on.
  __device__ Index Begin(Index s) const {
    if (keys == nullptr) return !all_equal ? s : s + 1 < count ? -1 : 0;
    const uint64_t key = keys[s];
    if (s + 1 < count && keys[s + 1] == key) return -1;
    if (s == 0 || keys[s - 1] != key) return s;
    Index begin = 0;
    for (Index end = s; begin < end;) {
      const Index middle = (begin + end) / 2;
      if (keys[middle] < key) {
        begin = middle + 1;
      } else {
        end = middle;
      }
    }
    return begin;
  }

  Index count;
  bool all_equal;
  const uint64_t* keys;
  const int64_t* entries;
};

// The thread of a group's last entry does the work of all of it.
template <typename E>
__global__ void ScatterKernel(Array<const E> values, Chosen chosen, Grouped rows, Grouped cols,
                              bool accumulate, Array<E> to) {
  ForEach(rows.count, cols.count, [&](Index s, Index t) {
    const Index first_row = rows.Begin(s);
    const Index first_col = cols.Begin(t);
    if (first_row < 0 || first_col < 0) return;
    const Index i = rows.Entry(s);
    const Index j = cols.Entry(t);
    E& target = to.at(chosen.rows(i), chosen.cols(chosen.pointwise ? i : j));
    if (!accumulate) {
      target = values(i, j);
      return;
    }
    E sum = target;
    for (Index col = first_col; col <= t; ++col) {
#pragma unroll 8
      for (Index row = first_row; row <= s; ++row) {
        sum = indexing::Plus(sum, values(rows.Entry(row), cols.Entry(col)));
      }
    }
    target = sum;
  });
}

// Takes its room from `work`.
cudaError_t Group(cudaStream_t stream, PointKey key, std::byte*& work, Grouped& grouped) {
  Pairs pairs(work, grouped.count);
  work += indexing::SortBytes(grouped.count);
  const cudaError_t code =
      SortBy(stream, key, BitsBelow(key.rows.size * key.cols.size), true, pairs);
  grouped.keys = pairs.keys.current;
  grouped.entries = pairs.items.current;
  return code;
}

template <typename E>
void LaunchScatter(cudaStream_t stream, const Strided& values, const Chosen& chosen,
                   const Grouped& rows, const Grouped& cols, bool accumulate, View to) {
  const Launch launch = Cover(chosen.shape());
  ScatterKernel<<<launch.grid, launch.block, 0, stream>>>(Reading<E>(values), chosen, rows, cols,
                                                          accumulate, Writing<E>(to));
}

}  // namespace

cudaError_t Sort(cudaStream_t stream, const Sorting& how, const Strided& from, View values,
                 View positions, View work) {
  return indexing::WithElement(from.type, [&](auto zero) {
    return SortLines<decltype(zero)>(stream, how, from, values, positions, work);
  });
}

cudaError_t Scatter(cudaStream_t stream, const Strided& values, const Chosen& chosen,
                    bool accumulate, View to, View work) {
  const Shape shape = chosen.shape();
  Grouped rows{shape.rows, chosen.rows.step == 0};
  Grouped cols{shape.cols, chosen.cols.step == 0};
  const Selection nothing{0, 0, 0, 1};
  std::byte* room = work.data;
  cudaError_t code = cudaSuccess;
  if (!work.empty() && shape.rows > 1 && (chosen.pointwise || chosen.rows.list != nullptr)) {
    code = Group(stream, {chosen.rows, chosen.pointwise ? chosen.cols : nothing}, room, rows);
  }
  if (code == cudaSuccess && !work.empty() && shape.cols > 1 && chosen.cols.list != nullptr) {
    code = Group(stream, {chosen.cols, nothing}, room, cols);
  }
  if (code != cudaSuccess) return code;
  indexing::WithElement(to.type, [&](auto zero) {
    LaunchScatter<decltype(zero)>(stream, values, chosen, rows, cols, accumulate, to);
  });
  return cudaSuccess;
}

}  // namespace tilewise::gpu
