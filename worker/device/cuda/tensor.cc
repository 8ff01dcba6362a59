#include "worker/device/cuda/families.h"
#include "worker/device/tensor_kernels.h"

namespace tilewise {

std::unique_ptr<TensorKernels> NewCudaTensor(CudaStream&) {
  return std::make_unique<TensorKernels>();
}

}  // namespace tilewise
