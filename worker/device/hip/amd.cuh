// worker/device/cuda/nvidia.cuh for AMD's cards. That file says what each name means.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdint>

#if defined(__HIP_DEVICE_COMPILE__) && !defined(__GFX9__)
#error "Only cards with wavefronts of 64 threads are supported."
#endif

namespace tilewise::gpu {

inline constexpr int kWarp = 64;
inline constexpr int kMaxSharedBytes = 64 << 10;

__device__ inline unsigned GangMax(unsigned value) {
  for (int distance = kWarp / 4; distance > 0; distance /= 2) {
    value = max(value, __shfl_xor(value, distance));
  }
  return value;
}
__device__ inline unsigned GangMin(unsigned value) { return ~GangMax(~value); }

// An agent is the whole card.
__device__ inline void StoreRelease(int* to, int value) {
  __hip_atomic_store(to, value, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
}
__device__ inline int LoadAcquire(const int* from) {
  return __hip_atomic_load(from, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT);
}

__device__ inline void StoreWords(uint64_t* to, uint64_t first, uint64_t second) {
  __hip_atomic_store(to, first, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  __hip_atomic_store(to + 1, second, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
__device__ inline void LoadWords(const uint64_t* from, uint64_t& first, uint64_t& second) {
  first = __hip_atomic_load(from, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  second = __hip_atomic_load(from + 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

template <typename E>
__device__ __forceinline__ void Obscure(E*& pointer) {
  asm volatile("" : "+v"(pointer));
}

}  // namespace tilewise::gpu
