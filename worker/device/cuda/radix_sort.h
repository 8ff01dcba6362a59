// CUB's stable radix sorts, for the few types that indexing needs.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace tilewise::gpu {

// Two arrays of one length. A sort reads `current`, uses both, and names its result `current`.
template <typename T>
struct Alternating {
  T* current;
  T* spare;
};

// Only the bits in [begin, end) need be compared: keys that agree in those agree in the lower ones.
struct Bits {
  int begin = 0;
  int end = 64;
};

// Room for the counters.
struct Counters {
  void* data;
  size_t bytes;
};

// For float and double. Both zeros are equal, and NaN goes to the end that its sign says.
template <typename Real>
cudaError_t RadixSort(cudaStream_t stream, int64_t count, Alternating<Real>& keys,
                      Counters counters);
cudaError_t RadixSort(cudaStream_t stream, int64_t count, Bits bits, Alternating<uint64_t>& keys,
                      Alternating<int64_t>& items, Counters counters);

}  // namespace tilewise::gpu
