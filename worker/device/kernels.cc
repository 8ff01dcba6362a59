#include "worker/device/kernels.h"

#include <algorithm>

namespace tilewise {
namespace {

// Of one packed run of complex numbers, as a row.
View ImaginaryParts(View run) {
  const ScalarType real = RealType(run.type);
  return {run.data + SizeOf(real), real, 1, run.shape().elements(), 2};
}

}  // namespace

void TransferKernels::CopyStrided(ConstView from, View to) {
  for (Index j = 0; j < to.cols; ++j) {
    CopyBytes(from.Cols(j, 1).data, to.Cols(j, 1).data, to.Cols(j, 1).bytes());
  }
}

// The part that is set doubles with each copy.
void TransferKernels::Memset(void* to, uint8_t value, int64_t bytes) {
  CopyBytes(&value, to, 1);
  stream_.Fail(stream_.Synchronize());
  for (int64_t done = 1; done < bytes; done *= 2) {
    CopyBytes(to, static_cast<std::byte*>(to) + done, std::min(done, bytes - done));
  }
}

void ElementKernels::Conjugate(View view) {
  const Index step = view.packed() ? view.cols : 1;
  for (Index j = 0; j < view.cols; j += step) stream_.Scale(-1, ImaginaryParts(view.Cols(j, step)));
}

void ElementKernels::CopyRuns(ConstView from, View to, std::span<const Run> rows,
                              std::span<const Run> cols, bool accumulate) {
  for (const Run& col : cols) {
    for (const Run& row : rows) stream_.CopyRuns(from, to, {&row, 1}, {&col, 1}, accumulate);
  }
}

void BlasKernels::Gemv(Op op, Coefficient alpha, ConstView a, ConstView x, Coefficient beta,
                       View y) {
  const Op as_column = x.cols == 1 ? Op::kNone : Op::kTranspose;
  if (y.cols == 1) return Gemm(op, as_column, alpha, a, x, beta, y);
  // A product's column cannot be strided.
  for (Index i = 0; i < y.cols; ++i) {
    Gemm(op, as_column, alpha, op == Op::kNone ? a.Rows(i, 1) : a.Cols(i, 1), x, beta,
         y.Cols(i, 1));
  }
}

// By halves, down to single elements of the diagonal.
void BlasKernels::RankK(Uplo uplo, Op op_a, Op op_b, Coefficient alpha, ConstView a,
                        Coefficient beta, View c) {
  if (c.rows == 1) {
    const bool real = op_a == Op::kAdjoint || op_b == Op::kAdjoint;
    if (real) stream_.Fill(0, ImaginaryParts(c));
    Gemm(op_a, op_b, alpha, a, a, beta, c);
    if (real) stream_.Fill(0, ImaginaryParts(c));
    return;
  }
  const Index h = c.rows / 2;
  const Index t = c.rows - h;
  const ConstView head = op_a == Op::kNone ? a.Rows(0, h) : a.Cols(0, h);
  const ConstView tail = op_a == Op::kNone ? a.Rows(h, t) : a.Cols(h, t);
  RankK(uplo, op_a, op_b, alpha, head, beta, c.Sub({0, 0, h, h}));
  RankK(uplo, op_a, op_b, alpha, tail, beta, c.Sub({h, h, t, t}));
  uplo == Uplo::kUpper ? Gemm(op_a, op_b, alpha, head, tail, beta, c.Sub({0, h, h, t}))
                       : Gemm(op_a, op_b, alpha, tail, head, beta, c.Sub({h, 0, t, h}));
}

}  // namespace tilewise
