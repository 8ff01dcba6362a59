// Copies to shared memory are made at once, so there is nothing to wait for.
#pragma once

#include <hip/hip_runtime.h>

__device__ inline void __pipeline_memcpy_async(void* to, const void* from, size_t bytes) {
  __builtin_memcpy(to, from, bytes);
}
__device__ inline void __pipeline_commit() {}
__device__ inline void __pipeline_wait_prior(size_t) {}
