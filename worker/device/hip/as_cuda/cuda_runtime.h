// CUDA's kernel language in HIP's terms.
#pragma once

#include <hip/hip_runtime.h>

#include <cfloat>
#include <cstdint>

#include "cuda_runtime_api.h"

// Arguments are constant already.
#define __grid_constant__

// The lanes of a wavefront that take a branch take it in step, so these need no mask.
namespace tilewise::hip {

template <typename T>
__device__ T Shuffle(uint64_t /*mask*/, T value, int lane, int width) {
  return __shfl(value, lane, width);
}

template <typename T>
__device__ T ShuffleXor(uint64_t /*mask*/, T value, int distance) {
  return __shfl_xor(value, distance);
}

__device__ inline void SyncWavefront() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

}  // namespace tilewise::hip

#define __all_sync(mask, predicate) __all(predicate)
#define __ballot_sync(mask, predicate) __ballot(predicate)
#define __ldcs __builtin_nontemporal_load
#define __shfl_sync ::tilewise::hip::Shuffle
#define __shfl_xor_sync ::tilewise::hip::ShuffleXor
#define __syncwarp ::tilewise::hip::SyncWavefront
