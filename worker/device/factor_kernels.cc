#include "worker/device/factor_kernels.h"

#include <limits>

namespace tilewise {

void FactorKernels::FactorCholesky(View square) {
  stream_.RunOnHost({}, {&square}, [&](Stream& host) { host.factors().FactorCholesky(square); });
}

void FactorKernels::TrsmRightLowerAdjoint(ConstView lower, View panel) {
  if (panel.empty()) return;
  stream_.Trsm(Side::kRight, Uplo::kLower, Op::kAdjoint, Diag::kNonUnit, 1, lower, panel);
}

void FactorKernels::FactorLu(View panel, Index first, View pivots) {
  stream_.RunOnHost({}, {&panel, &pivots},
                    [&](Stream& host) { host.factors().FactorLu(panel, first, pivots); });
}

void FactorKernels::CopyRows(ConstView from, ConstView from_rows, View to, ConstView to_rows) {
  stream_.RunOnHost({&from, &from_rows, &to_rows}, {&to},
                    [&](Stream& host) { host.factors().CopyRows(from, from_rows, to, to_rows); });
}

void FactorKernels::BoundAsymmetry(ConstView /*square*/, View bound) {
  stream_.Fill(std::numeric_limits<double>::infinity(), bound);
}

void FactorKernels::Mirror(Op op, View square) {
  stream_.RunOnHost({}, {&square}, [&](Stream& host) { host.factors().Mirror(op, square); });
}

}  // namespace tilewise
