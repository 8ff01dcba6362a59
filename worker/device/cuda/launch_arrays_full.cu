// Compiles the full version of the element-wise kernel.
#include "worker/device/cuda/evaluate_kernel.cuh"

namespace tilewise::gpu {

EvaluateKernelPointer FullEvaluateKernel(int64_t cell_bytes) {
  return cell_bytes == 4   ? EvaluateKernel<uint32_t, true>
         : cell_bytes == 8 ? EvaluateKernel<uint64_t, true>
                           : EvaluateKernel<ulonglong2, true>;
}

}  // namespace tilewise::gpu
