#include "worker/device/cpu/families.h"
#include "worker/device/factor_kernels.h"

namespace tilewise {

std::unique_ptr<FactorKernels> NewCpuFactors(Stream&) { return std::make_unique<FactorKernels>(); }

}  // namespace tilewise
