#include "worker/device/cuda/families.h"
#include "worker/device/factor_kernels.h"

namespace tilewise {

std::unique_ptr<FactorKernels> NewCudaFactors(CudaStream&) {
  return std::make_unique<FactorKernels>();
}

}  // namespace tilewise
