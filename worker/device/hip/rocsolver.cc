#include <cublas_v2.h>
#include <rocsolver/rocsolver.h>

#include <limits>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "worker/device/cuda/blas_forms.h"
#include "worker/device/cuda/solver.h"

namespace tilewise {
namespace {

absl::Status SolverStatus(const char* call, rocblas_status code) {
  if (code == rocblas_status_success) return absl::OkStatus();
  return absl::InternalError(
      absl::StrCat("rocSOLVER ", call, " failed: ", rocblas_status_to_string(code)));
}

// Syevd's workspace starts with the entries beside the diagonal. The library's own part follows.
int64_t BesideBytes(View w) { return CeilDiv(w.rows * SizeOf(w.type), 256) * 256; }

class RocSolver final : public Solver {
 public:
  explicit RocSolver(CudaStream& stream) : stream_(stream) {}

  absl::Status Potrf(View square, int* info) override {
    RETURN_IF_ERROR(Prepare(square));
    return SolverStatus(
        "potrf", Dispatch(square.type, [&]<Scalar T>() {
          return For<T>(rocsolver_spotrf, rocsolver_dpotrf, rocsolver_cpotrf, rocsolver_zpotrf)(
              handle_.get(), rocblas_fill_lower, square.rows, Out<T>(square), square.ld, info);
        }));
  }

  // During a query, routines only say what they would need.
  absl::StatusOr<int64_t> SyevdBytes(View a, bool vectors, View w) override {
    RETURN_IF_ERROR(Prepare(a));
    RETURN_IF_ERROR(SolverStatus("query", rocblas_start_device_memory_size_query(handle_.get())));
    const rocblas_status asked = CallSyevd(a, vectors, w, nullptr, nullptr);
    size_t bytes = 0;
    RETURN_IF_ERROR(
        SolverStatus("query", rocblas_stop_device_memory_size_query(handle_.get(), &bytes)));
    if (asked != rocblas_status_size_increased && asked != rocblas_status_size_unchanged) {
      RETURN_IF_ERROR(SolverStatus("syevd's size", asked));
    }
    return BesideBytes(w) + static_cast<int64_t>(bytes);
  }

  // The library would otherwise keep a workspace that the memory limit does not count.
  absl::Status Syevd(View a, bool vectors, View w, std::byte* workspace, int* info) override {
    ASSIGN_OR_RETURN(const int64_t bytes, SyevdBytes(a, vectors, w));
    RETURN_IF_ERROR(Lend(workspace + BesideBytes(w), bytes - BesideBytes(w)));
    const rocblas_status code = CallSyevd(a, vectors, w, workspace, info);
    RETURN_IF_ERROR(Lend(nullptr, 0));
    return SolverStatus("syevd", code);
  }

 private:
  // Also selects the GPU.
  absl::Status Prepare(View operand) {
    if (operand.ld * operand.cols > std::numeric_limits<rocblas_int>::max()) {
      return absl::OutOfRangeError(absl::StrCat("rocSOLVER counts in 32 bits, too few for ",
                                                operand.cols, " columns of ", operand.ld));
    }
    hipStream_t stream = stream_.Use();
    if (!handle_) {
      rocblas_handle handle = nullptr;
      RETURN_IF_ERROR(SolverStatus("start-up", cublasCreate(&handle)));
      handle_.reset(handle);
    }
    return SolverStatus("stream", rocblas_set_stream(handle_.get(), stream));
  }

  absl::Status Lend(std::byte* workspace, size_t bytes) {
    return SolverStatus("workspace", rocblas_set_workspace(handle_.get(), workspace, bytes));
  }

  rocblas_status CallSyevd(View a, bool vectors, View w, std::byte* beside, int* info) {
    return Dispatch(a.type, [&]<Scalar T>() {
      return For<T>(rocsolver_ssyevd, rocsolver_dsyevd, rocsolver_cheevd, rocsolver_zheevd)(
          handle_.get(), vectors ? rocblas_evect_original : rocblas_evect_none, rocblas_fill_lower,
          a.rows, Out<T>(a), a.ld, Out<Real<T>>(w), reinterpret_cast<Real<T>*>(beside), info);
    });
  }

  CudaStream& stream_;
  Owned<rocblas_handle, rocblas_destroy_handle> handle_;
};

}  // namespace

std::unique_ptr<Solver> NewSolver(CudaStream& stream) {
  return std::make_unique<RocSolver>(stream);
}

}  // namespace tilewise
