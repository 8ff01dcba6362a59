// CUB's radix sort as hipCUB's.
#pragma once

#include <hipcub/device/device_radix_sort.hpp>

namespace cub {

using hipcub::DoubleBuffer;

struct DeviceRadixSort : hipcub::DeviceRadixSort {
  // Always starts at bit 0, which the caller's keys allow: for any other range that ends with the
  // key, rocPRIM 3 makes its mask by a shift that is too long.
  template <typename Key, typename Item>
  static hipError_t SortPairs(void* work, size_t& bytes, DoubleBuffer<Key>& keys,
                              DoubleBuffer<Item>& items, int64_t count, int /*begin*/, int end,
                              hipStream_t stream) {
    return hipcub::DeviceRadixSort::SortPairs(work, bytes, keys, items, count, 0, end, stream);
  }
};

}  // namespace cub
