#include "worker/device/lapack.h"

#include "worker/device/stream.h"

namespace tilewise {

void LapackKernels::SubtractProduct(ConstView c, ConstView a, Op op_b, ConstView b, View d) {
  stream_.Copy(Op::kNone, c, d);
  stream_.Gemm(Op::kNone, op_b, -1, a, b, 1, d);
}

void LapackKernels::MultiplyUpper(Side side, Op op, double alpha, ConstView upper, ConstView from,
                                  View to) {
  stream_.Copy(Op::kNone, from, to);
  stream_.Trmm(side, Uplo::kUpper, op, Diag::kNonUnit, alpha, upper, to);
}

void LapackKernels::BuildBlockFactor(ConstView tau, View gram, View block_factor) {
  stream_.RunOnHost({&tau}, {&gram, &block_factor},
                    [&](Stream& host) { host.lapack().BuildBlockFactor(tau, gram, block_factor); });
}

void LapackKernels::RunCholeskyRound(const CholeskyRound& round) {
  CholeskyRound copy = round;
  stream_.RunOnHost({&copy.gram, &copy.top},
                    {&copy.factors, &copy.divisor, &copy.block_factor, &copy.verdict},
                    [&](Stream& host) { host.lapack().RunCholeskyRound(copy); });
}

void LapackKernels::TrsmRightUpper(ConstView upper, View leaf) {
  stream_.Trsm(Side::kRight, Uplo::kUpper, Op::kNone, Diag::kNonUnit, 1, upper, leaf);
}

void LapackKernels::FactorTiles(View leaf, View stack) {
  stream_.RunOnHost({}, {&leaf, &stack},
                    [&](Stream& host) { host.lapack().FactorTiles(leaf, stack); });
}

void LapackKernels::MultiplyTiles(ConstView stack, View leaf) {
  stream_.RunOnHost({&stack}, {&leaf},
                    [&](Stream& host) { host.lapack().MultiplyTiles(stack, leaf); });
}

}  // namespace tilewise
