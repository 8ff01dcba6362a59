#include "worker/device/hip/last_error.h"

#include <utility>

namespace tilewise::hip {
namespace {

thread_local hipError_t last_error = hipSuccess;

}  // namespace

hipError_t Note(hipError_t code) {
  if (code != hipSuccess) last_error = code;
  return code;
}

hipError_t TakeLastError() {
  // The libraries must not be blamed for it either.
  hipGetLastError();
  return std::exchange(last_error, hipSuccess);
}

}  // namespace tilewise::hip

// The compiler turns <<<…>>> into hipLaunchKernel and drops the result. The linker's --wrap sends
// those calls here.
extern "C" {

hipError_t __real_hipLaunchKernel(const void*, dim3, dim3, void**, size_t, hipStream_t);

hipError_t __wrap_hipLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                  size_t shared_bytes, hipStream_t stream) {
  return tilewise::hip::Note(
      __real_hipLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream));
}
}
