// BLAS with 64-bit sizes on a library with 32-bit ones.
#pragma once

#include "worker/device/kernels.h"

namespace tilewise {

// Halves a call until no size or leading dimension is above `max_size`. A leading dimension goes
// away once its matrix is down to one column.
class CpuBlas final : public BlasKernels {
 public:
  CpuBlas(Stream& stream, Index max_size) : BlasKernels(stream), max_size_(max_size) {}

  void Gemm(Op op_a, Op op_b, Coefficient alpha, ConstView a, ConstView b, Coefficient beta,
            View c) override;
  void Gemv(Op op, Coefficient alpha, ConstView a, ConstView x, Coefficient beta, View y) override;
  void Trmm(Triangle how, Coefficient alpha, ConstView a, View b) override;
  void Trsm(Triangle how, Coefficient alpha, ConstView a, View b) override;
  void RankK(Uplo uplo, Op op_a, Op op_b, Coefficient alpha, ConstView a, Coefficient beta,
             View c) override;

 private:
  // Whether the rows, or the columns, of op(view) must be split.
  bool SplitsRows(ConstView view, Op op = Op::kNone) const;
  bool SplitsCols(ConstView view, Op op = Op::kNone) const;
  void Triangular(bool solve, Triangle how, Coefficient alpha, ConstView a, View b);

  const Index max_size_;
};

}  // namespace tilewise
