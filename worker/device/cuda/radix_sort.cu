#include <cub/device/device_radix_sort.cuh>

#include "worker/device/cuda/radix_sort.h"

namespace tilewise::gpu {

template <typename Real>
cudaError_t RadixSort(cudaStream_t stream, int64_t count, Alternating<Real>& keys,
                      Counters counters) {
  cub::DoubleBuffer<Real> key_buffer(keys.current, keys.spare);
  const cudaError_t code = cub::DeviceRadixSort::SortKeys(counters.data, counters.bytes, key_buffer,
                                                          count, 0, 8 * sizeof(Real), stream);
  keys = {key_buffer.Current(), key_buffer.Alternate()};
  return code;
}

template cudaError_t RadixSort(cudaStream_t, int64_t, Alternating<float>&, Counters);
template cudaError_t RadixSort(cudaStream_t, int64_t, Alternating<double>&, Counters);

cudaError_t RadixSort(cudaStream_t stream, int64_t count, Bits bits, Alternating<uint64_t>& keys,
                      Alternating<int64_t>& items, Counters counters) {
  cub::DoubleBuffer<uint64_t> key_buffer(keys.current, keys.spare);
  cub::DoubleBuffer<int64_t> item_buffer(items.current, items.spare);
  const cudaError_t code = cub::DeviceRadixSort::SortPairs(
      counters.data, counters.bytes, key_buffer, item_buffer, count, bits.begin, bits.end, stream);
  keys = {key_buffer.Current(), key_buffer.Alternate()};
  items = {item_buffer.Current(), item_buffer.Alternate()};
  return code;
}

}  // namespace tilewise::gpu
