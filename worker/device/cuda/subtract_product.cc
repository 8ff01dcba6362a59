#include "worker/device/cuda/subtract_product.h"

#include <array>
#include <cstdint>
#include <limits>

#include "worker/device/cuda/blas_lt.h"
#include "worker/device/cuda/data_type.h"

namespace tilewise {
namespace {

using lt::Check;
using lt::Open;

// The largest power of two, up to 256, that divides the address of every column.
uint32_t Alignment(ConstView view) {
  const uintptr_t bits = reinterpret_cast<uintptr_t>(view.data) | view.ld * SizeOf(view.type) | 256;
  return bits & -bits;
}

class LtSubtracter final : public ProductSubtracter {
 public:
  absl::StatusOr<bool> Queue(cudaStream_t stream, ConstView c, ConstView a, Op op_b, ConstView b,
                             View d) override;

 private:
  lt::Handle handle_;
};

absl::StatusOr<bool> LtSubtracter::Queue(cudaStream_t stream, ConstView c, ConstView a, Op op_b,
                                         ConstView b, View d) {
  if (!handle_) RETURN_IF_ERROR(Open(handle_, cublasLtCreate));
  const cudaDataType type = DataType(d.type);
  const bool single = RealType(d.type) == ScalarType::kFloat32;
  lt::Product product;
  RETURN_IF_ERROR(Open(product, cublasLtMatmulDescCreate,
                       single ? CUBLAS_COMPUTE_32F_PEDANTIC : CUBLAS_COMPUTE_64F, type));
  const cublasOperation_t flag = op_b == Op::kNone                           ? CUBLAS_OP_N
                                 : op_b == Op::kAdjoint && IsComplex(d.type) ? CUBLAS_OP_C
                                                                             : CUBLAS_OP_T;
  RETURN_IF_ERROR(Check(cublasLtMatmulDescSetAttribute(product.get(), CUBLASLT_MATMUL_DESC_TRANSB,
                                                       &flag, sizeof flag)));
  lt::Preference preference;
  RETURN_IF_ERROR(Open(preference, cublasLtMatmulPreferenceCreate));

  const std::array<ConstView, 4> views = {a, b, c, d};
  constexpr std::array kAlignments = {
      CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
      CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES};
  std::array<lt::Layout, 4> layouts;
  for (size_t i = 0; i < views.size(); ++i) {
    const ConstView view = views[i];
    if (view.ld > std::numeric_limits<int32_t>::max()) return false;
    RETURN_IF_ERROR(
        Open(layouts[i], cublasLtMatrixLayoutCreate, type, view.rows, view.cols, view.ld));
    const uint32_t alignment = Alignment(view);
    RETURN_IF_ERROR(Check(cublasLtMatmulPreferenceSetAttribute(preference.get(), kAlignments[i],
                                                               &alignment, sizeof alignment)));
  }
  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  const cublasStatus_t searched = cublasLtMatmulAlgoGetHeuristic(
      handle_.get(), product.get(), layouts[0].get(), layouts[1].get(), layouts[2].get(),
      layouts[3].get(), preference.get(), 1, &best, &found);
  if (searched != CUBLAS_STATUS_NOT_SUPPORTED) RETURN_IF_ERROR(Check(searched));
  if (found == 0) return false;
  RETURN_IF_ERROR(Check(Dispatch(d.type, [&]<Scalar T>() {
    alignas(16) const T alpha = -1;
    alignas(16) const T beta = 1;
    return cublasLtMatmul(handle_.get(), product.get(), &alpha, a.data, layouts[0].get(), b.data,
                          layouts[1].get(), &beta, c.data, layouts[2].get(), d.data,
                          layouts[3].get(), &best.algo, nullptr, 0, stream);
  })));
  return true;
}

}  // namespace

std::unique_ptr<ProductSubtracter> NewProductSubtracter() {
  return std::make_unique<LtSubtracter>();
}

}  // namespace tilewise
