#include "worker/device/cpu/arrays.h"

#include "worker/device/cpu/families.h"

namespace tilewise {

std::unique_ptr<ArrayKernels> NewCpuArrays(Stream&) { return std::make_unique<CpuArrays>(); }

}  // namespace tilewise
