#include "worker/device/cuda/byte_product.h"

#include <algorithm>
#include <utility>

namespace tilewise {
namespace {

using lt::Check;
using lt::Open;

constexpr size_t kWorkspaceBytes = size_t{32} << 20;
constexpr size_t kMaxRecipes = 256;
constexpr int kMaxKernels = 8;
// Smaller products end too soon to be timed.
constexpr double kLeastTimedTerms = 1e11;

absl::Status OpenLayout(lt::Layout& layout, cudaDataType type, Shape shape, int32_t planes,
                        int64_t stride) {
  RETURN_IF_ERROR(
      Open(layout, cublasLtMatrixLayoutCreate, type, shape.rows, shape.cols, shape.rows));
  RETURN_IF_ERROR(Check(cublasLtMatrixLayoutSetAttribute(
      layout.get(), CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &planes, sizeof planes)));
  return Check(cublasLtMatrixLayoutSetAttribute(
      layout.get(), CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride, sizeof stride));
}

}  // namespace

absl::StatusOr<ByteMultiplier::Recipe> ByteMultiplier::Prepare(const Key& key) {
  if (!handle_) {
    void* workspace = nullptr;
    RETURN_IF_ERROR(CudaStatus("cudaMalloc", cudaMalloc(&workspace, kWorkspaceBytes)));
    workspace_.reset(workspace);
    RETURN_IF_ERROR(Open(handle_, cublasLtCreate));
  }
  const auto [m, n, k, count, a_stride, b_stride] = key;
  const auto planes = static_cast<int32_t>(count);
  Recipe recipe;
  RETURN_IF_ERROR(Open(recipe.product, cublasLtMatmulDescCreate, CUBLAS_COMPUTE_32I, CUDA_R_32I));
  const cublasOperation_t transposed = CUBLAS_OP_T;
  RETURN_IF_ERROR(Check(cublasLtMatmulDescSetAttribute(
      recipe.product.get(), CUBLASLT_MATMUL_DESC_TRANSA, &transposed, sizeof transposed)));
  auto& [a, b, c] = recipe.layouts;
  RETURN_IF_ERROR(OpenLayout(a, CUDA_R_8I, {k, m}, planes, a_stride));
  RETURN_IF_ERROR(OpenLayout(b, CUDA_R_8I, {k, n}, planes, b_stride));
  RETURN_IF_ERROR(OpenLayout(c, CUDA_R_32I, {m, n}, planes, m * n));
  lt::Preference preference;
  RETURN_IF_ERROR(Open(preference, cublasLtMatmulPreferenceCreate));
  RETURN_IF_ERROR(Check(cublasLtMatmulPreferenceSetAttribute(
      preference.get(), CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &kWorkspaceBytes,
      sizeof kWorkspaceBytes)));
  const bool timed =
      static_cast<double>(m * n) * static_cast<double>(k * count) >= kLeastTimedTerms;
  recipe.kernels.resize(kMaxKernels);
  int found = 0;
  RETURN_IF_ERROR(Check(cublasLtMatmulAlgoGetHeuristic(
      handle_.get(), recipe.product.get(), a.get(), b.get(), c.get(), c.get(), preference.get(),
      timed ? kMaxKernels : 1, recipe.kernels.data(), &found)));
  if (found == 0) return absl::InternalError("cuBLASLt has no int8 product for this card");
  recipe.kernels.resize(found);
  return recipe;
}

absl::Status ByteMultiplier::KeepFastest(Recipe& recipe) {
  std::vector<double> seconds;
  for (const Trial& trial : std::exchange(recipe.trials, {})) {
    ASSIGN_OR_RETURN(seconds.emplace_back(), trial.end->SecondsSince(*trial.start));
  }
  recipe.kernels = {recipe.kernels[std::ranges::min_element(seconds) - seconds.begin()]};
  return absl::OkStatus();
}

absl::Status ByteMultiplier::Queue(const BytePlanes& a, const BytePlanes& b, bool accumulate,
                                   const SumPlanes& sums) {
  cudaStream_t stream = stream_.Use();
  const Key key{PaddedLines(a.lines), PaddedLines(b.lines), PaddedLength(a.length),
                sums.planes,          a.plane_bytes(),      b.plane_bytes()};
  if (!recipes_.contains(key)) {
    if (recipes_.size() == kMaxRecipes) recipes_.clear();
    ASSIGN_OR_RETURN(Recipe made, Prepare(key));
    recipes_.emplace(key, std::move(made));
  }
  Recipe& recipe = recipes_.at(key);
  if (recipe.trials.size() == recipe.kernels.size()) RETURN_IF_ERROR(KeepFastest(recipe));
  const cublasLtMatmulAlgo_t& kernel = recipe.kernels[recipe.trials.size()].algo;
  const bool trying = recipe.kernels.size() > 1;
  Trial trial{trying ? stream_.Record() : nullptr};
  const int32_t alpha = 1;
  const int32_t beta = accumulate ? 1 : 0;
  const auto& [left, right, result] = recipe.layouts;
  RETURN_IF_ERROR(
      Check(cublasLtMatmul(handle_.get(), recipe.product.get(), &alpha, a.data, left.get(), b.data,
                           right.get(), &beta, sums.data, result.get(), sums.data, result.get(),
                           &kernel, workspace_.get(), kWorkspaceBytes, stream)));
  if (trying) recipe.trials.push_back({std::move(trial.start), stream_.Record()});
  return absl::OkStatus();
}

}  // namespace tilewise
