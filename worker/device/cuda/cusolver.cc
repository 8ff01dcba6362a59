#include <cusolverDn.h>

#include <vector>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "worker/device/cuda/data_type.h"
#include "worker/device/cuda/solver.h"

namespace tilewise {
namespace {

absl::Status SolverStatus(const char* call, cusolverStatus_t code) {
  if (code == CUSOLVER_STATUS_SUCCESS) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("cuSOLVER ", call, " failed with status ", code));
}

class CuSolver final : public Solver {
 public:
  explicit CuSolver(CudaStream& stream) : stream_(stream) {}

  absl::Status Potrf(View square, int* info) override {
    RETURN_IF_ERROR(Prepare());
    const cudaDataType type = DataType(square.type);
    const auto call = [&](auto routine, auto... more) {
      return SolverStatus(
          "potrf", routine(handle_.get(), params_.get(), CUBLAS_FILL_MODE_LOWER, square.rows, type,
                           square.data, square.ld, type, more...));
    };
    Sizes sizes;
    RETURN_IF_ERROR(call(cusolverDnXpotrf_bufferSize, &sizes.device, &sizes.host));
    RETURN_IF_ERROR(ReserveForPotrf(sizes));
    return call(cusolverDnXpotrf, potrf_device_.get(), sizes.device, potrf_host_.data(), sizes.host,
                info);
  }

  absl::StatusOr<int64_t> SyevdBytes(View a, bool vectors, View w) override {
    ASSIGN_OR_RETURN(const Sizes sizes, SyevdSizes(a, vectors, w));
    return static_cast<int64_t>(sizes.device);
  }

  absl::Status Syevd(View a, bool vectors, View w, std::byte* workspace, int* info) override {
    ASSIGN_OR_RETURN(const Sizes sizes, SyevdSizes(a, vectors, w));
    syevd_host_.resize(sizes.host);
    return CallSyevd(cusolverDnXsyevd, a, vectors, w, workspace, sizes.device, syevd_host_.data(),
                     sizes.host, info);
  }

 private:
  // Of the workspaces.
  struct Sizes {
    size_t device = 0;
    size_t host = 0;
  };

  // Also selects the GPU.
  absl::Status Prepare() {
    cudaStream_t stream = stream_.Use();
    if (params_) return absl::OkStatus();
    cusolverDnHandle_t handle = nullptr;
    RETURN_IF_ERROR(SolverStatus("start-up", cusolverDnCreate(&handle)));
    handle_.reset(handle);
    RETURN_IF_ERROR(SolverStatus("stream", cusolverDnSetStream(handle, stream)));
    cusolverDnParams_t params = nullptr;
    RETURN_IF_ERROR(SolverStatus("options", cusolverDnCreateParams(&params)));
    params_.reset(params);
    return absl::OkStatus();
  }

  // These workspaces are small, and are kept.
  absl::Status ReserveForPotrf(Sizes sizes) {
    if (sizes.device <= potrf_device_bytes_ && sizes.host <= potrf_host_.size()) {
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(stream_.Synchronize());
    void* memory = nullptr;
    RETURN_IF_ERROR(CudaStatus("cudaMalloc", cudaMalloc(&memory, sizes.device)));
    potrf_device_.reset(memory);
    potrf_device_bytes_ = sizes.device;
    potrf_host_.resize(sizes.host);
    return absl::OkStatus();
  }

  absl::Status CallSyevd(auto routine, View a, bool vectors, View w, auto... more) {
    const auto mode = vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
    const cudaDataType type = DataType(a.type);
    return SolverStatus(
        "syevd", routine(handle_.get(), params_.get(), mode, CUBLAS_FILL_MODE_LOWER, a.rows, type,
                         a.data, a.ld, DataType(w.type), w.data, type, more...));
  }

  absl::StatusOr<Sizes> SyevdSizes(View a, bool vectors, View w) {
    RETURN_IF_ERROR(Prepare());
    Sizes sizes;
    RETURN_IF_ERROR(
        CallSyevd(cusolverDnXsyevd_bufferSize, a, vectors, w, &sizes.device, &sizes.host));
    return sizes;
  }

  CudaStream& stream_;
  Owned<cusolverDnHandle_t, cusolverDnDestroy> handle_;
  Owned<cusolverDnParams_t, cusolverDnDestroyParams> params_;
  Owned<void*, cudaFree> potrf_device_;
  size_t potrf_device_bytes_ = 0;
  std::vector<std::byte> potrf_host_;
  std::vector<std::byte> syevd_host_;
};

}  // namespace

std::unique_ptr<Solver> NewSolver(CudaStream& stream) { return std::make_unique<CuSolver>(stream); }

}  // namespace tilewise
