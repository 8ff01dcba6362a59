#include "worker/device/cpu/families.h"
#include "worker/device/index_kernels.h"

namespace tilewise {

std::unique_ptr<IndexKernels> NewCpuIndexing(Stream& stream) {
  return std::make_unique<IndexKernels>(stream);
}

}  // namespace tilewise
