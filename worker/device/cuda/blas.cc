#include <cublas_v2.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "worker/device/cuda/blas_forms.h"
#include "worker/device/cuda/board.h"
#include "worker/device/cuda/families.h"
#include "worker/device/cuda/vendor.h"

namespace tilewise {
namespace {

// What cuBLAS recommends for Hopper and later cards.
constexpr size_t kWorkspaceBytes = size_t{32} << 20;
constexpr Index kSmallTriangle = 512;
constexpr Index kFewColumns = 32;

absl::Status BlasStatus(const char* call, cublasStatus_t code) {
  if (code == CUBLAS_STATUS_SUCCESS) return absl::OkStatus();
  return absl::InternalError(
      absl::StrCat(kVendor.blas, " ", call, " failed: ", cublasGetStatusString(code)));
}

cublasOperation_t Flag(Op op) {
  return op == Op::kNone ? CUBLAS_OP_N : op == Op::kTranspose ? CUBLAS_OP_T : CUBLAS_OP_C;
}
cublasSideMode_t Flag(Side side) {
  return side == Side::kLeft ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT;
}
cublasFillMode_t Flag(Uplo uplo) {
  return uplo == Uplo::kUpper ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER;
}
cublasDiagType_t Flag(Diag diag) {
  return diag == Diag::kUnit ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
}

class CudaBlas final : public BlasKernels {
 public:
  explicit CudaBlas(CudaStream& stream) : BlasKernels(stream), stream_(stream) {}

  void Gemm(Op op_a, Op op_b, Coefficient alpha, ConstView a, ConstView b, Coefficient beta,
            View c) override {
    Call("gemm", c.type, [&]<Scalar T>() {
      const auto factors = std::pair(Native<T>(alpha), Native<T>(beta));
      return For<T>(cublasSgemm_64, cublasDgemm_64, cublasCgemm_64, cublasZgemm_64)(
          handle_.get(), Flag(op_a), Flag(op_b), c.rows, c.cols, Apply(op_a, a.shape()).cols,
          &factors.first, In<T>(a), LeadingDimension(a), In<T>(b), LeadingDimension(b),
          &factors.second, Out<T>(c), LeadingDimension(c));
    });
  }

  void GemmTf32(Op op_a, Op op_b, Coefficient alpha, ConstView a, ConstView b, Coefficient beta,
                View c) override {
    single_mode_ = CUBLAS_TF32_TENSOR_OP_MATH;
    Gemm(op_a, op_b, alpha, a, b, beta, c);
    single_mode_ = CUBLAS_PEDANTIC_MATH;
  }

  void Gemv(Op op, Coefficient alpha, ConstView a, ConstView x, Coefficient beta, View y) override {
    Call("gemv", y.type, [&]<Scalar T>() {
      const auto factors = std::pair(Native<T>(alpha), Native<T>(beta));
      return For<T>(cublasSgemv_64, cublasDgemv_64, cublasCgemv_64, cublasZgemv_64)(
          handle_.get(), Flag(op), a.rows, a.cols, &factors.first, In<T>(a), LeadingDimension(a),
          In<T>(x), Increment(x), &factors.second, Out<T>(y), Increment(y));
    });
  }

  // cuBLAS's trmm has a separate output, which may be B itself.
  void Trmm(Triangle how, Coefficient alpha, ConstView a, View b) override {
    Call("trmm", b.type, [&]<Scalar T>() {
      const auto factor = Native<T>(alpha);
      return For<T>(cublasStrmm_64, cublasDtrmm_64, cublasCtrmm_64, cublasZtrmm_64)(
          handle_.get(), Flag(how.side), Flag(how.uplo), Flag(how.op), Flag(how.diag), b.rows,
          b.cols, &factor, In<T>(a), LeadingDimension(a), In<T>(b), LeadingDimension(b), Out<T>(b),
          LeadingDimension(b));
    });
  }

  void Trsm(Triangle how, Coefficient alpha, ConstView a, View b) override {
    // Here cuBLAS spends its time between its many launches.
    const Index most_columns = b.rows <= kSmallTriangle ? gpu::kMaxSweepColumns : kFewColumns;
    if (how.side == Side::kLeft && b.cols <= most_columns) {
      return stream_.Launch("the substitution kernel", gpu::SweepTriangle, board_.get(), how.uplo,
                            how.op, how.diag, alpha, a, b);
    }
    Call("trsm", b.type, [&]<Scalar T>() {
      const auto factor = Native<T>(alpha);
      return For<T>(cublasStrsm_64, cublasDtrsm_64, cublasCtrsm_64, cublasZtrsm_64)(
          handle_.get(), Flag(how.side), Flag(how.uplo), Flag(how.op), Flag(how.diag), b.rows,
          b.cols, &factor, In<T>(a), LeadingDimension(a), Out<T>(b), LeadingDimension(b));
    });
  }

  void RankK(Uplo uplo, Op op_a, Op op_b, Coefficient alpha, ConstView a, Coefficient beta,
             View c) override {
    Call("rank-k update", c.type, [&]<Scalar T>() {
      const auto update = [&](auto routine, auto a_factor, auto c_factor) {
        return routine(handle_.get(), Flag(uplo), Flag(op_a), c.rows, Apply(op_a, a.shape()).cols,
                       &a_factor, In<T>(a), LeadingDimension(a), &c_factor, Out<T>(c),
                       LeadingDimension(c));
      };
      if (op_a == Op::kAdjoint || op_b == Op::kAdjoint) {
        return update(For<T>(cublasSsyrk_64, cublasDsyrk_64, cublasCherk_64, cublasZherk_64),
                      Native<Real<T>>(alpha), Native<Real<T>>(beta));
      }
      return update(For<T>(cublasSsyrk_64, cublasDsyrk_64, cublasCsyrk_64, cublasZsyrk_64),
                    Native<T>(alpha), Native<T>(beta));
    });
  }

 private:
  template <typename Routine>
  void Call(const char* name, ScalarType type, Routine routine) {
    const absl::Status ready = Prepare(type);
    stream_.Fail(ready.ok() ? BlasStatus(name, Dispatch(type, routine)) : ready);
  }

  absl::Status Prepare(ScalarType type) {
    cudaStream_t stream = stream_.Use();
    if (!handle_) RETURN_IF_ERROR(Open(stream));
    // Only the pedantic mode rules out TF32 and emulation whatever the environment says, but it
    // may also keep float64 off the tensor cores.
    const bool single = RealType(type) == ScalarType::kFloat32;
    return BlasStatus(
        "math mode", cublasSetMathMode(handle_.get(), single ? single_mode_ : CUBLAS_DEFAULT_MATH));
  }

  // At first use, because most streams only copy.
  absl::Status Open(cudaStream_t stream) {
    void* workspace = nullptr;
    RETURN_IF_ERROR(CudaStatus("cudaMalloc", cudaMalloc(&workspace, kWorkspaceBytes)));
    workspace_.reset(workspace);
    cublasHandle_t handle = nullptr;
    RETURN_IF_ERROR(BlasStatus("start-up", cublasCreate(&handle)));
    handle_.reset(handle);
    // Setting the stream resets the workspace, so it comes first.
    RETURN_IF_ERROR(BlasStatus("stream", cublasSetStream(handle, stream)));
    return BlasStatus("workspace", cublasSetWorkspace(handle, workspace, kWorkspaceBytes));
  }

  CudaStream& stream_;
  Board board_{stream_};
  cublasMath_t single_mode_ = CUBLAS_PEDANTIC_MATH;
  Owned<void*, cudaFree> workspace_;
  Owned<cublasHandle_t, cublasDestroy> handle_;
};

}  // namespace

std::unique_ptr<BlasKernels> NewCudaBlas(CudaStream& stream) {
  return std::make_unique<CudaBlas>(stream);
}

}  // namespace tilewise
