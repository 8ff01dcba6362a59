#include "core/status_macros.h"
#include "worker/device/cuda/families.h"
#include "worker/device/cuda/launch_spectral.h"
#include "worker/device/cuda/solver.h"
#include "worker/device/spectral_kernels.h"

namespace tilewise {
namespace {

class CudaSpectral final : public SpectralKernels {
 public:
  explicit CudaSpectral(CudaStream& stream) : SpectralKernels(stream), stream_(stream) {}

  absl::StatusOr<int64_t> DenseWorkspaceBytes(View a, bool vectors, View w) override {
    ASSIGN_OR_RETURN(const int64_t bytes, solver_->SyevdBytes(a, vectors, w));
    return kInfoBytes + bytes;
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
  // The workspace starts with the solver's `info`, and the rest stays aligned.
  static constexpr int64_t kInfoBytes = 256;

  absl::StatusOr<int> Syevd(View a, bool vectors, View w, View workspace) {
    RETURN_IF_ERROR(stream_.status());
    RETURN_IF_ERROR(solver_->Syevd(a, vectors, w, workspace.data + kInfoBytes,
                                   reinterpret_cast<int*>(workspace.data)));
    int info = 0;
    stream_.CopyToHost(workspace.data, &info, sizeof info);
    RETURN_IF_ERROR(stream_.Synchronize());
    return info;
  }

  CudaStream& stream_;
  const std::unique_ptr<Solver> solver_ = NewSolver(stream_);
};

}  // namespace

std::unique_ptr<SpectralKernels> NewCudaSpectral(CudaStream& stream) {
  return std::make_unique<CudaSpectral>(stream);
}

}  // namespace tilewise
