#include <vector>

#include "core/status_macros.h"
#include "worker/device/cuda/families.h"
#include "worker/device/cuda/launch_spectral.h"
#include "worker/device/cuda/solver.h"
#include "worker/device/spectral_kernels.h"

namespace tilewise {
namespace {

class CudaSpectral final : public SpectralKernels {
 public:
  explicit CudaSpectral(CudaStream& stream)
      : SpectralKernels(stream), stream_(stream), solver_(stream) {}

  absl::StatusOr<int64_t> DenseWorkspaceBytes(View a, bool vectors, View w) override {
    ASSIGN_OR_RETURN(const Sizes sizes, DenseSizes(a, vectors, w));
    return kInfoBytes + static_cast<int64_t>(sizes.device);
  }

  bool SolveDense(View a, bool vectors, View w, View workspace) override {
    const absl::StatusOr<int> info = Syevd(a, vectors, w, workspace);
    stream_.Fail(info.status());
    return info.value_or(1) == 0;
  }

  void ChaseSweeps(View band, Index first, Index count, const ChaseLayout& layout, View kept,
                   View progress) override {
    stream_.Memset(progress.data, 0, progress.bytes());
    stream_.Launch("the chase kernel", gpu::ChaseSweeps, band, first, count, layout, kept,
                   progress);
  }

  void UndoChase(ConstView group, View y, View workspace) override {
    stream_.Launch("the kernel that undoes the chase", gpu::UndoChase, group, y, workspace);
  }

  void SolveLeaves(ConstView diagonals, Index leaves, Share share, View solved) override {
    if (share.rank >= leaves) return;
    stream_.Launch("the leaf kernel", gpu::SolveLeaves, diagonals, leaves, share, solved);
  }

  void RunMergePass(MergePass pass, Share share, View table) override {
    if (share.rank >= table.rows) return;
    stream_.Launch("the merge kernel", gpu::RunMergePass, pass, share, table);
  }

  void MergeVectors(ConstView table, ConstView rows, Index first, View to) override {
    stream_.Launch("the kernel of a merge's vectors", gpu::MergeVectors, table, rows, first, to);
  }

  void UndoDeflation(ConstView table, ConstView from, View to) override {
    stream_.Launch("the deflation kernel", gpu::UndoDeflation, table, from, to);
  }

 private:
  // The workspace starts with cuSOLVER's `info`, and the rest stays aligned.
  static constexpr int64_t kInfoBytes = 256;

  struct Sizes {
    size_t device = 0;
    size_t host = 0;
  };

  static cusolverEigMode_t Mode(bool vectors) {
    return vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
  }

  absl::StatusOr<Sizes> DenseSizes(View a, bool vectors, View w) {
    ASSIGN_OR_RETURN(cusolverDnHandle_t handle, solver_.Handle());
    Sizes sizes;
    RETURN_IF_ERROR(SolverStatus(
        "syevd's size",
        cusolverDnXsyevd_bufferSize(handle, solver_.params(), Mode(vectors), CUBLAS_FILL_MODE_LOWER,
                                    a.rows, DataType(a.type), a.data, a.ld, DataType(w.type),
                                    w.data, DataType(a.type), &sizes.device, &sizes.host)));
    return sizes;
  }

  absl::StatusOr<int> Syevd(View a, bool vectors, View w, View workspace) {
    RETURN_IF_ERROR(stream_.status());
    ASSIGN_OR_RETURN(const Sizes sizes, DenseSizes(a, vectors, w));
    ASSIGN_OR_RETURN(cusolverDnHandle_t handle, solver_.Handle());
    std::vector<std::byte> host(sizes.host);
    RETURN_IF_ERROR(SolverStatus(
        "syevd",
        cusolverDnXsyevd(handle, solver_.params(), Mode(vectors), CUBLAS_FILL_MODE_LOWER, a.rows,
                         DataType(a.type), a.data, a.ld, DataType(w.type), w.data, DataType(a.type),
                         workspace.data + kInfoBytes, sizes.device, host.data(), sizes.host,
                         reinterpret_cast<int*>(workspace.data))));
    int info = 0;
    stream_.CopyToHost(workspace.data, &info, sizeof info);
    RETURN_IF_ERROR(stream_.Synchronize());
    return info;
  }

  CudaStream& stream_;
  Solver solver_;
};

}  // namespace

std::unique_ptr<SpectralKernels> NewCudaSpectral(CudaStream& stream) {
  return std::make_unique<CudaSpectral>(stream);
}

}  // namespace tilewise
