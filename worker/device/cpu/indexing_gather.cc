#include "worker/device/cpu/indexing_gather.h"

#include <emmintrin.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "worker/device/cpu/share_work.h"
#include "worker/device/cpu/vector_loops.h"
#include "worker/device/index_math.h"

namespace tilewise::indexing {
namespace {

// An output of this size would leave the cache before its next use.
constexpr int64_t kMinStreamedBytes = int64_t{4} << 20;
// A longer column does not stay in the cache until its turn.
constexpr int64_t kMaxPrefetchedBytes = int64_t{8} << 20;

template <typename E>
void StoreUncached(E* to, E x) {
  if constexpr (sizeof(E) == 4) {
    _mm_stream_si32(reinterpret_cast<int*>(to), std::bit_cast<int>(x));
  } else if constexpr (sizeof(E) == 8) {
    _mm_stream_si64(reinterpret_cast<long long*>(to), std::bit_cast<long long>(x));
  } else {
    *to = x;
  }
}

// Rows [first, end) of one column of the output.
template <typename E>
void GatherColumn(const E* column, Index down, Selection rows, Index first, Index end, E* to) {
  if (rows.list == nullptr && rows.step * down == 1) {
    std::memcpy(to + first, column + rows(first), (end - first) * sizeof(E));
    return;
  }
  for (Index i = first; i < end; ++i) to[i] = column[rows(i) * down];
}

// The same for a list and a large output. The processor cannot guess a list's
// reads, so all of the `next` column is fetched meanwhile, if it is not null.
template <typename E>
void StreamColumn(const E* column, const E* next, Selection rows, Index first, Index end, E* to) {
  constexpr Index kGroup = 16;
  const Index ahead = next == nullptr ? 0 : rows.size;
  const Index pace = CeilDiv(ahead * kGroup, rows.count);
  Index fetched = 0;
  Index i = first;
  for (; i + kGroup <= end; i += kGroup) {
    const Index until = std::min(ahead, ((i - first) / kGroup + 1) * pace);
    for (; fetched < until; fetched += kCacheLine / sizeof(E)) PrefetchToL2(next + fetched);
    E group[kGroup];
#pragma GCC unroll 16
    for (Index k = 0; k < kGroup; ++k) group[k] = column[rows(i + k)];
#pragma GCC unroll 16
    for (Index k = 0; k < kGroup; ++k) StoreUncached(to + i + k, group[k]);
  }
  for (; i < end; ++i) to[i] = column[rows(i)];
  _mm_sfence();
}

template <typename E>
void Gather(Array<const E> from, const Chosen& chosen, Array<E> to) {
  const Shape shape = chosen.shape();
  if (chosen.pointwise) {
    return ShareWork(shape.rows, shape.rows, [=](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) to.at(i) = from.at(chosen.rows(i), chosen.cols(i));
    });
  }
  constexpr Index kSize = sizeof(E);
  constexpr Index kLongColumn = 4096;
  if (from.down == 1 && chosen.rows.list != nullptr && shape.rows >= kLongColumn &&
      shape.elements() * kSize >= kMinStreamedBytes) {
    // Whether most of a column's cache lines are read anyway.
    const Index bytes = chosen.rows.size * kSize;
    const bool dense = bytes <= std::min(kMaxPrefetchedBytes, shape.rows * kCacheLine);
    return ShareColumns(shape, [&](Index j, Index first, Index rows) {
      const E* const next = dense && j + 1 < shape.cols ? &from.at(0, chosen.cols(j + 1)) : nullptr;
      StreamColumn(&from.at(0, chosen.cols(j)), next, chosen.rows, first, first + rows,
                   &to.at(0, j));
    });
  }
  const auto piece = [&](Index j, Index first, Index rows) {
    GatherColumn(&from.at(0, chosen.cols(j)), from.down, chosen.rows, first, first + rows,
                 &to.at(0, j));
  };
  if (from.down <= 1) return ShareColumns(shape, piece);
  // The source is transposed, so a few of its rows stay in the cache while all columns pass.
  constexpr Index kRows = 64;
  ShareWork(shape.rows, shape.elements(), [&](Index begin, Index end) {
    for (Index first = begin; first < end; first += kRows) {
      for (Index j = 0; j < shape.cols; ++j) piece(j, first, std::min(kRows, end - first));
    }
  });
}

}  // namespace

void GatherOnCpu(const Strided& from, const Chosen& chosen, View to) {
  WithElement(to.type, [&]<typename E>(E) { Gather(Reading<E>(from), chosen, Writing<E>(to)); });
}

}  // namespace tilewise::indexing
