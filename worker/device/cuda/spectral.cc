#include "worker/device/cuda/families.h"
#include "worker/device/spectral_kernels.h"

namespace tilewise {

std::unique_ptr<SpectralKernels> NewCudaSpectral(CudaStream& stream) {
  return std::make_unique<SpectralKernels>(stream);
}

}  // namespace tilewise
