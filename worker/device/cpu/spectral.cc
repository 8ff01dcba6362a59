#include "worker/device/cpu/families.h"
#include "worker/device/spectral_kernels.h"

namespace tilewise {

std::unique_ptr<SpectralKernels> NewCpuSpectral(Stream& stream) {
  return std::make_unique<SpectralKernels>(stream);
}

}  // namespace tilewise
