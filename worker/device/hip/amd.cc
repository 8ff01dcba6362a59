#include <rocblas/rocblas.h>
#include <rocsolver/rocsolver.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/status_macros.h"
#include "worker/device/cuda/families.h"
#include "worker/device/cuda/subtract_product.h"
#include "worker/device/cuda/vendor.h"
#include "worker/device/tensor_kernels.h"

namespace tilewise {
namespace {

// The card's name for it goes on with its features, as in "gfx90a:sramecc+:xnack-".
absl::Status CheckArchitecture(const hipDeviceProp_t& card) {
  const std::string_view name = card.gcnArchName;
  const std::string_view architecture = name.substr(0, name.find(':'));
  if (absl::c_linear_search(absl::StrSplit(TILEWISE_HIP_ARCHITECTURES, ','), architecture)) {
    return absl::OkStatus();
  }
  return absl::UnavailableError(absl::StrCat("HIP is not available: ", card.name, " is a ",
                                             architecture, ", but the kernels are built for ",
                                             TILEWISE_HIP_ARCHITECTURES));
}

std::string LibraryVersion(std::string_view name, auto get_version) {
  std::array<char, 256> version{};
  get_version(version.data(), version.size());
  return absl::StrCat(name, " ", version.data());
}

}  // namespace

const Vendor kVendor{.kind = "hip",
                     .runtime = "HIP",
                     .kernel_module = "amdgpu",
                     .blas = "rocBLAS",
                     .transport = "rccl"};

std::string DriverProblem() {
  if (access("/dev/kfd", R_OK | W_OK) == 0) return "";
  return errno == ENOENT ? "; the amdgpu driver is missing, since there is no /dev/kfd"
                         : "; this user may not open the amdgpu driver's /dev/kfd";
}

absl::Status AddVendorDetails(const hipDeviceProp_t& card, DeviceInfo& info) {
  RETURN_IF_ERROR(CheckArchitecture(card));
  int runtime = 0;
  RETURN_IF_ERROR(CudaStatus("hipRuntimeGetVersion", hipRuntimeGetVersion(&runtime)));
  info.libraries = {absl::StrCat("HIP ", runtime / 10'000'000, ".", runtime / 100'000 % 100),
                    LibraryVersion("rocBLAS", rocblas_get_version_string),
                    LibraryVersion("rocSOLVER", rocsolver_get_version_string)};
  info.profile.exact_products = false;
  return absl::OkStatus();
}

std::unique_ptr<TensorKernels> NewCudaTensor(CudaStream& /*stream*/) { return nullptr; }

std::unique_ptr<ProductSubtracter> NewProductSubtracter() { return nullptr; }

}  // namespace tilewise
