#include <memory>
#include <utility>

#include "worker/device/cuda/families.h"
#include "worker/device/cuda/launch_factors.h"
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
    if (square.rows > gpu::kMaxCholeskyOrder) {
      return stream_.Fail(absl::InternalError("a diagonal block is too large for its kernel"));
    }
    if (!square.empty())
      stream_.Launch("the Cholesky kernel", gpu::FactorCholesky, Board(), square);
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
    const Index leaf = gpu::LuLeafWidth(panel.type);
    if (panel.cols <= leaf) {
      return stream_.Launch("the LU kernel", gpu::FactorLuLeaf, Board(), panel, first, pivots);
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

 private:
  void* Board() {
    if (!board_) {
      stream_.gpu().Select();
      void* memory = nullptr;
      stream_.Check("cudaMalloc", cudaMalloc(&memory, gpu::kBoardBytes));
      board_.reset(memory);
    }
    return board_.get();
  }

  CudaStream& stream_;
  Owned<void*, cudaFree> board_;
  std::unique_ptr<CudaStream> urgent_;
};

}  // namespace

std::unique_ptr<FactorKernels> NewCudaFactors(CudaStream& stream) {
  return std::make_unique<CudaFactors>(stream);
}

}  // namespace tilewise
