#include "worker/device/cuda/solver.h"

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"

namespace tilewise {

absl::Status SolverStatus(const char* call, cusolverStatus_t code) {
  if (code == CUSOLVER_STATUS_SUCCESS) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("cuSOLVER ", call, " failed with status ", code));
}

cudaDataType DataType(ScalarType type) {
  constexpr cudaDataType kTypes[] = {CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F};
  return kTypes[static_cast<int>(type)];
}

absl::StatusOr<cusolverDnHandle_t> Solver::Handle() {
  cudaStream_t stream = stream_.Use();
  if (params_) return handle_.get();
  cusolverDnHandle_t handle = nullptr;
  RETURN_IF_ERROR(SolverStatus("start-up", cusolverDnCreate(&handle)));
  handle_.reset(handle);
  RETURN_IF_ERROR(SolverStatus("stream", cusolverDnSetStream(handle, stream)));
  cusolverDnParams_t params = nullptr;
  RETURN_IF_ERROR(SolverStatus("options", cusolverDnCreateParams(&params)));
  params_.reset(params);
  return handle;
}

}  // namespace tilewise
