#include "worker/device/cpu/families.h"
#include "worker/device/tensor_kernels.h"

namespace tilewise {

std::unique_ptr<TensorKernels> NewCpuTensor(Stream&) { return std::make_unique<TensorKernels>(); }

}  // namespace tilewise
