#include "worker/device/array_kernels.h"
#include "worker/device/cpu/families.h"

namespace tilewise {

std::unique_ptr<ArrayKernels> NewCpuArrays(Stream&) { return std::make_unique<ArrayKernels>(); }

}  // namespace tilewise
