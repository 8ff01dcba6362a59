// What kernels need of NVIDIA's cards beyond the common language. worker/device/hip/amd.cuh has the
// same names for AMD's.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace tilewise::gpu {

// The threads that run in step.
inline constexpr int kWarp = 32;
// What every card since Ampere can give to one block.
inline constexpr int kMaxSharedBytes = 99 << 10;

// Every lane of the gang gets the result.
__device__ __forceinline__ unsigned GangMax(unsigned value) {
  return __reduce_max_sync(~0u, value);
}
__device__ __forceinline__ unsigned GangMin(unsigned value) {
  return __reduce_min_sync(~0u, value);
}

// A block that loads the value also sees what was written before it was stored.
__device__ __forceinline__ void StoreRelease(int* to, int value) {
  asm volatile("st.release.gpu.s32 [%0], %1;" ::"l"(to), "r"(value) : "memory");
}
__device__ __forceinline__ int LoadAcquire(const int* from) {
  int value;
  asm volatile("ld.acquire.gpu.s32 %0, [%1];" : "=r"(value) : "l"(from) : "memory");
  return value;
}

// Two words for other blocks, at an address aligned to both. Each travels whole, in no order.
__device__ __forceinline__ void StoreWords(uint64_t* to, uint64_t first, uint64_t second) {
  asm volatile("st.relaxed.gpu.v2.u64 [%0], {%1, %2};" ::"l"(to), "l"(first), "l"(second)
               : "memory");
}
__device__ __forceinline__ void LoadWords(const uint64_t* from, uint64_t& first, uint64_t& second) {
  asm volatile("ld.relaxed.gpu.v2.u64 {%0, %1}, [%2];"
               : "=l"(first), "=l"(second)
               : "l"(from)
               : "memory");
}

// Makes the compiler forget how the pointer was computed.
template <typename E>
__device__ __forceinline__ void Obscure(E*& pointer) {
  asm volatile("" : "+l"(pointer));
}

}  // namespace tilewise::gpu
