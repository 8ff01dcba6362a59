#include "worker/device/cuda/families.h"
#include "worker/device/index_kernels.h"

namespace tilewise {

std::unique_ptr<IndexKernels> NewCudaIndexing(CudaStream& stream) {
  return std::make_unique<IndexKernels>(stream);
}

}  // namespace tilewise
