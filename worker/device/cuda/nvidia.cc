#include <cublas_v2.h>
#include <cusolverDn.h>

#include <string>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "worker/device/cuda/gpu.h"
#include "worker/device/cuda/vendor.h"

namespace tilewise {
namespace {

std::string CudaVersion(int code) { return absl::StrCat(code / 1000, ".", code % 1000 / 10); }

std::string LibraryVersion(std::string_view name, auto get_property) {
  const auto number = [&](libraryPropertyType part) {
    int value = 0;
    get_property(part, &value);
    return value;
  };
  return absl::StrCat(name, " ", number(MAJOR_VERSION), ".", number(MINOR_VERSION), ".",
                      number(PATCH_LEVEL));
}

}  // namespace

const Vendor kVendor{.kind = "cuda",
                     .runtime = "CUDA",
                     .kernel_module = "nvidia",
                     .blas = "cuBLAS",
                     .transport = "nccl"};

// The plug-in is loaded only where there is a driver, and CUDA's own errors tell of an old one.
std::string DriverProblem() { return ""; }

absl::Status AddVendorDetails(const cudaDeviceProp& card, DeviceInfo& info) {
  int driver = 0;
  RETURN_IF_ERROR(CudaStatus("cudaDriverGetVersion", cudaDriverGetVersion(&driver)));
  absl::StrAppend(&info.driver, " for CUDA ", CudaVersion(driver));
  info.libraries = {"CUDA " + CudaVersion(CUDART_VERSION),
                    LibraryVersion("cuBLAS", cublasGetProperty),
                    LibraryVersion("cuSOLVER", cusolverGetProperty)};
  info.profile.tensor_cores = card.major >= 8;
  return absl::OkStatus();
}

}  // namespace tilewise
