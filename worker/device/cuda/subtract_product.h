// D = C − A·op(B) in one pass, which BLAS's gemm cannot do: its C is also its output.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "core/view.h"
#include "worker/device/cuda/gpu.h"

namespace tilewise {

// Used by one thread at a time.
class ProductSubtracter {
 public:
  virtual ~ProductSubtracter() = default;

  // Returns false, with nothing queued, if the library has no kernel for these operands.
  virtual absl::StatusOr<bool> Queue(cudaStream_t stream, ConstView c, ConstView a, Op op_b,
                                     ConstView b, View d) = 0;
};

// Null without cuBLASLt.
std::unique_ptr<ProductSubtracter> NewProductSubtracter();

}  // namespace tilewise
