#include "worker/device/cuda/board.h"
#include "worker/device/cuda/families.h"
#include "worker/device/cuda/launch_lapack.h"
#include "worker/device/cuda/subtract_product.h"

namespace tilewise {
namespace {

gpu::Numbering NumberingOf(const Axis& axis, int rank) {
  const Index first = axis.GlobalIndex(0, axis.PartOf(rank));
  return {first, (axis.offset + first) % axis.block, axis.block, (axis.parts() - 1) * axis.block};
}

class CudaLapack final : public LapackKernels {
 public:
  explicit CudaLapack(CudaStream& stream) : LapackKernels(stream), stream_(stream) {}

  void CopyTrapezoid(Trapezoid part, const Distribution& where, int rank, double factor,
                     ConstView from, View to) override {
    if (to.empty()) return;
    stream_.Launch("the trapezoid kernel", gpu::CopyTrapezoid, part, NumberingOf(where.rows, rank),
                   NumberingOf(where.cols, rank), factor, from, to);
  }

  void FindLargest(ConstView from, View largest) override {
    stream_.Fill(0, largest);
    if (!from.empty()) stream_.Launch("the maximum kernel", gpu::FindLargest, from, largest);
  }

  void SubtractProduct(ConstView c, ConstView a, Op op_b, ConstView b, View d) override {
    // A small copy costs less than the search for a kernel.
    constexpr Index kMinElements = Index{1} << 16;
    if (subtracter_ && d.shape().elements() >= kMinElements && stream_.status().ok()) {
      const absl::StatusOr<bool> queued = subtracter_->Queue(stream_.Use(), c, a, op_b, b, d);
      if (queued.value_or(true)) return stream_.Fail(queued.status());
    }
    LapackKernels::SubtractProduct(c, a, op_b, b, d);
  }

  // cuBLAS's trmm is slower than products that include most of the zeros.
  void MultiplyUpper(Side side, Op op, double alpha, ConstView upper, ConstView from,
                     View to) override {
    constexpr Index kMinHalf = 256;
    const bool left = side == Side::kLeft;
    // The part `out` of the result, from the part `in` of the operand; both are ranges of rows.
    const auto product = [&](Rect out, Rect in) {
      const Rect block = left == (op == Op::kNone) ? Rect{out.row, in.row, out.rows, in.rows}
                                                   : Rect{in.row, out.row, in.rows, out.rows};
      left ? stream_.Gemm(op, Op::kNone, alpha, upper.Sub(block), from.Rows(in.row, in.rows), 0,
                          to.Rows(out.row, out.rows))
           : stream_.Gemm(Op::kNone, op, alpha, from.Cols(in.row, in.rows), upper.Sub(block), 0,
                          to.Cols(out.row, out.rows));
    };
    const Rect all{.rows = upper.rows};
    const Rect head{.rows = upper.rows / 2};
    const Rect tail{.row = head.rows, .rows = upper.rows - head.rows};
    if (head.rows < kMinHalf) return product(all, all);
    const bool head_needs_all = left == (op == Op::kNone);
    product(head, head_needs_all ? all : head);
    product(tail, head_needs_all ? tail : all);
  }

  void BuildBlockFactor(ConstView tau, View gram, View block_factor) override {
    stream_.Launch("the block factor kernel", gpu::PrepareBlockFactor, tau, gram, block_factor);
    stream_.Trsm(Side::kLeft, Uplo::kUpper, Op::kNone, Diag::kUnit, 1, gram, block_factor);
  }

  void RunCholeskyRound(const CholeskyRound& round) override {
    void* const board = gpu::CholeskyRoundNeedsBoard(round.gram.type) ? board_.get() : nullptr;
    stream_.Launch("the Cholesky QR kernel", gpu::RunCholeskyRound, board, round);
  }

  void TrsmRightUpper(ConstView upper, View leaf) override {
    if (!leaf.empty()) stream_.Launch("the substitution kernel", gpu::TrsmRightUpper, upper, leaf);
  }

  void FactorTiles(View leaf, View stack) override {
    stream_.Launch("the TSQR kernel", gpu::FactorTiles, leaf, stack);
  }

  void MultiplyTiles(ConstView stack, View leaf) override {
    stream_.Launch("the tile product kernel", gpu::MultiplyTiles, stack, leaf);
  }

 private:
  CudaStream& stream_;
  Board board_{stream_};
  const std::unique_ptr<ProductSubtracter> subtracter_ = NewProductSubtracter();
};

}  // namespace

std::unique_ptr<LapackKernels> NewCudaLapack(CudaStream& stream) {
  return std::make_unique<CudaLapack>(stream);
}

}  // namespace tilewise
