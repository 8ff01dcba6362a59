// D = C − A·op(B) in one pass, which cuBLAS's gemm cannot do: its C is also its output.
#pragma once

#include <cublasLt.h>

#include "absl/status/statusor.h"
#include "core/view.h"
#include "worker/device/cuda/gpu.h"

namespace tilewise {

// Used by one thread at a time.
class ProductSubtracter {
 public:
  // Returns false, with nothing queued, if cuBLASLt has no kernel for these operands.
  absl::StatusOr<bool> Queue(cudaStream_t stream, ConstView c, ConstView a, Op op_b, ConstView b,
                             View d);

 private:
  Owned<cublasLtHandle_t, cublasLtDestroy> handle_;
};

}  // namespace tilewise
