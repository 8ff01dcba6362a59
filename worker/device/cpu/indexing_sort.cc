#include "worker/device/cpu/indexing_sort.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <span>

#include "worker/device/cpu/share_work.h"
#include "worker/device/index_math.h"

namespace tilewise::indexing {
namespace {

struct Item {
  uint64_t key;
  Index position;
};

void InsertionSort(std::span<Item> items) {
  for (size_t i = 1; i < items.size(); ++i) {
    const Item item = items[i];
    size_t k = i;
    for (; k > 0 && item.key < items[k - 1].key; --k) items[k] = items[k - 1];
    items[k] = item;
  }
}

// A stable radix sort from the highest digit of the keys' range, whose buckets soon fit the cache.
// `spare` has room for as many items.
void RadixSort(std::span<Item> items, Item* spare, bool threaded) {
  constexpr size_t kFew = 24;
  constexpr int kMaxBits = 11;
  if (items.size() <= kFew) return InsertionSort(items);
  uint64_t least = ~uint64_t{0};
  uint64_t most = 0;
  for (const Item& item : items) {
    least = std::min(least, item.key);
    most = std::max(most, item.key);
  }
  if (least == most) return;
  const int bits = std::min<int>(kMaxBits, std::bit_width(items.size()));
  const int shift = std::max<int>(0, static_cast<int>(std::bit_width(most - least)) - bits);
  const auto digit = [=](uint64_t key) { return (key - least) >> shift; };

  std::array<Index, 1 << kMaxBits> storage;
  const std::span ends(storage.data(), digit(most) + 1);
  std::ranges::fill(ends, 0);
  for (const Item& item : items) ++ends[digit(item.key)];
  std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), Index{0});
  for (const Item& item : items) spare[ends[digit(item.key)]++] = item;

  // The buckets that end in (first, last].
  const auto finish = [&](Index first, Index last) {
    auto end = std::ranges::upper_bound(ends, first);
    const Index start = end == ends.begin() ? 0 : end[-1];
    // One insertion sort finishes each run of small buckets.
    Index unsorted = start;
    Index begin = start;
    const auto finish_small = [&] {
      std::copy(spare + unsorted, spare + begin, items.data() + unsorted);
      InsertionSort(items.subspan(unsorted, begin - unsorted));
    };
    for (; end != ends.end() && *end <= last; begin = *end++) {
      if (*end - begin <= static_cast<Index>(kFew)) continue;
      finish_small();
      std::copy(spare + begin, spare + *end, items.data() + begin);
      RadixSort(items.subspan(begin, *end - begin), spare + begin, false);
      unsorted = *end;
    }
    finish_small();
  };
  const Index count = std::ssize(items);
  threaded ? ShareWork(count, count, finish) : finish(0, count);
}

template <typename E>
void SortLines(const Sorting& how, Shape shape, Array<const E> from, Array<E> values,
               Array<int64_t> positions, Item* work) {
  const Index length = shape.rows;
  const bool alone = shape.cols == 1;
  const auto for_all = [&](auto visit) {
    const auto range = [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) visit(i);
    };
    alone ? ShareWork(length, length, range) : range(0, length);
  };
  ShareWork(shape.cols, shape.elements(), [&](Index begin, Index end) {
    const std::span items(work + 2 * begin * length, length);
    for (Index j = begin; j < end; ++j) {
      const auto key = [&](Index i) { return KeyOf(from(i, j), how.descending); };
      for_all([&](Index i) { items[i] = {element::kIsReal<E> ? key(i).high : key(i).low, i}; });
      RadixSort(items, items.data() + length, alone);
      if constexpr (!element::kIsReal<E>) {
        for_all([&](Index i) { items[i].key = key(items[i].position).high; });
        RadixSort(items, items.data() + length, alone);
      }
      for_all([&](Index i) {
        if (values.data) values.at(i, j) = from(items[i].position, j);
        if (positions.data) positions.at(i, j) = how.first + items[i].position;
      });
    }
  });
}

}  // namespace

void SortOnCpu(const Sorting& how, const Strided& from, View values, View positions, View work) {
  WithElement(from.type, [&]<typename E>(E) {
    SortLines(how, ShapeOf(values.empty() ? positions : values, how.lines),
              Reading<E>(from, how.lines), Writing<E>(values, how.lines),
              Writing<int64_t>(positions, how.lines), reinterpret_cast<Item*>(work.data));
  });
}

}  // namespace tilewise::indexing
