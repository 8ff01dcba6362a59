#include <memory>
#include <utility>

#include "core/status_macros.h"
#include "worker/device/cuda/board.h"
#include "worker/device/cuda/families.h"
#include "worker/device/cuda/launch_factors.h"
#include "worker/device/cuda/solver.h"
#include "worker/device/factor_kernels.h"

namespace tilewise {
namespace {

class CudaFactors final : public FactorKernels {
 public:
  explicit CudaFactors(CudaStream& stream) : FactorKernels(stream), stream_(stream) {}

  // Kept, because a new stream's first product takes milliseconds.
  Stream& urgent() override {
    if (!urgent_) {
      auto created = CudaStream::Create(stream_.gpu(), CudaStream::Priority::kUrgent);
      stream_.Fail(created.status());
      if (!created.ok()) return stream_;
      urgent_ = *std::move(created);
    }
    return *urgent_;
  }

  void FactorCholesky(View square) override {
    if (square.rows > gpu::kMaxCholeskyOrder) return stream_.Fail(CallPotrf(square));
    if (!square.empty())
      stream_.Launch("the Cholesky kernel", gpu::FactorCholesky, board_.get(), square);
  }

  void TrsmRightLowerAdjoint(ConstView lower, View panel) override {
    // Wider leaves lose more to their slow arithmetic than they save in launches.
    constexpr Index kLeaf = 128;
    TrsmByHalves(stream_, kLeaf, lower, panel, [&](ConstView block, View columns) {
      stream_.Launch("the substitution kernel", gpu::TrsmRightLowerAdjoint, block, columns);
    });
  }

  // By halves, so that all but the leaves is products.
  void FactorLu(View panel, Index first, View pivots) override {
    if (panel.empty()) return;
    stream_.gpu().Select();
    const bool tall = panel.rows > gpu::MaxLuPanelHeight();
    const Index leaf = tall ? gpu::LuLeafWidth(panel.type) : gpu::kMaxLuPanelWidth;
    if (panel.cols <= leaf) {
      stream_.Launch("the LU kernel", tall ? gpu::FactorLuLeaf : gpu::FactorLuPanel, board_.get(),
                     panel, first, pivots);
      if (!tall) SwapRows(pivots, first, panel);
      return;
    }
    const Index half = CeilDiv(panel.cols, 2 * leaf) * leaf;
    const View left = panel.Cols(0, half);
    const View right = panel.Cols(half, panel.cols - half);
    const auto below = [&](View view) { return view.Rows(half, view.rows - half); };
    FactorLu(left, first, pivots.Rows(0, half));
    SwapRows(pivots.Rows(0, half), first, right);
    stream_.Trsm(Side::kLeft, Uplo::kLower, Op::kNone, Diag::kUnit, 1, left.Rows(0, half),
                 right.Rows(0, half));
    stream_.Gemm(Op::kNone, Op::kNone, -1, below(left), right.Rows(0, half), 1, below(right));
    FactorLu(below(right), first + half, below(pivots));
    SwapRows(below(pivots), first + half, below(left));
  }

  void SwapRows(ConstView pivots, Index first, View a) override {
    if (!a.empty()) stream_.Launch("the row exchange kernel", gpu::SwapRows, pivots, first, a);
  }

  void CopyRows(ConstView from, ConstView from_rows, View to, ConstView to_rows) override {
    if (from.empty() || to.empty()) return;
    stream_.Launch("the row copy kernel", gpu::CopyRows, from, from_rows, to, to_rows);
  }

  void MultiplyMagnitudes(Op op, ConstView a, ConstView x, View y) override {
    if (a.empty()) return stream_.Fill(0, y);
    stream_.Launch("the magnitude kernel", gpu::MultiplyMagnitudes, op, a, x, y);
  }

  void ScaleLines(ConstView rows, ConstView cols, View a) override {
    if (!a.empty()) stream_.Launch("the scaling kernel", gpu::ScaleLines, rows, cols, a);
  }

  void Mirror(Op op, View square) override {
    if (!square.empty()) stream_.Launch("the mirror kernel", gpu::Mirror, op, square);
  }

  void BoundAsymmetry(ConstView square, View bound) override {
    stream_.Fill(0, bound);
    if (!square.empty()) stream_.Launch("the symmetry kernel", gpu::BoundAsymmetry, square, bound);
  }

 private:
  absl::Status CallPotrf(View square) {
    // Neither vendor says that it ignores the diagonal's imaginary parts.
    if (IsComplex(square.type)) {
      const ScalarType real = RealType(square.type);
      stream_.Fill(0, {square.data + SizeOf(real), real, 1, square.cols, 2 * (square.ld + 1)});
    }
    int* const info = static_cast<int*>(board_.get());
    RETURN_IF_ERROR(stream_.status());
    RETURN_IF_ERROR(solver_->Potrf(square, info));
    stream_.Launch("the pivot kernel", gpu::MarkBadPivot, info, square);
    return absl::OkStatus();
  }

  CudaStream& stream_;
  Board board_{stream_};
  const std::unique_ptr<Solver> solver_ = NewSolver(stream_);
  std::unique_ptr<CudaStream> urgent_;
};

}  // namespace

std::unique_ptr<FactorKernels> NewCudaFactors(CudaStream& stream) {
  return std::make_unique<CudaFactors>(stream);
}

}  // namespace tilewise
