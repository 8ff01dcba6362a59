#include "worker/device/array_kernels.h"
#include "worker/device/cuda/families.h"

namespace tilewise {

std::unique_ptr<ArrayKernels> NewCudaArrays(CudaStream&) {
  return std::make_unique<ArrayKernels>();
}

}  // namespace tilewise
