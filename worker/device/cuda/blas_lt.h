// What the users of cuBLASLt share.
#pragma once

#include <cublasLt.h>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "worker/device/cuda/gpu.h"

namespace tilewise::lt {

using Handle = Owned<cublasLtHandle_t, cublasLtDestroy>;
using Product = Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy>;
using Preference = Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy>;
using Layout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;

inline absl::Status Check(cublasStatus_t code) {
  if (code == CUBLAS_STATUS_SUCCESS) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("cuBLASLt failed: ", cublasLtGetStatusString(code)));
}

// `create` takes the address of the handle, then `arguments`.
template <typename Owner, typename Create, typename... Arguments>
absl::Status Open(Owner& owner, Create create, Arguments... arguments) {
  typename Owner::pointer handle = nullptr;
  RETURN_IF_ERROR(Check(create(&handle, arguments...)));
  owner.reset(handle);
  return absl::OkStatus();
}

}  // namespace tilewise::lt
