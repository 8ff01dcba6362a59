// The last error of the calling thread, as CUDA keeps it. Before ROCm 7, hipGetLastError tells only
// of the very last call, so a launch that succeeds would hide one that failed before it.
#pragma once

#include <hip/hip_runtime_api.h>

namespace tilewise::hip {

// Remembers `code` if it is an error, and returns it. Every kernel's launch comes through here.
hipError_t Note(hipError_t code);
// Also forgets it.
hipError_t TakeLastError();

}  // namespace tilewise::hip
