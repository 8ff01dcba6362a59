// cuSOLVER on one stream.
#pragma once

#include <cusolverDn.h>

#include "absl/status/statusor.h"
#include "worker/device/cuda/stream.h"

namespace tilewise {

absl::Status SolverStatus(const char* call, cusolverStatus_t code);

// The CUDA libraries' name for a floating type.
cudaDataType DataType(ScalarType type);

class Solver {
 public:
  explicit Solver(CudaStream& stream) : stream_(stream) {}

  // Made at first use, because most streams never need it. Also selects the GPU.
  absl::StatusOr<cusolverDnHandle_t> Handle();
  // The default options of the 64-bit routines. Valid after Handle().
  cusolverDnParams_t params() const { return params_.get(); }

 private:
  CudaStream& stream_;
  Owned<cusolverDnHandle_t, cusolverDnDestroy> handle_;
  Owned<cusolverDnParams_t, cusolverDnDestroyParams> params_;
};

}  // namespace tilewise
