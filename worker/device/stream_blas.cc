// The checks and trivial cases of the BLAS kernels. Libraries differ in what they read when a
// coefficient or a size is 0, so those cases never reach them.
#include "worker/device/kernels.h"
#include "worker/device/stream.h"

namespace tilewise {
namespace {

// The shape of a vector of `length` elements that lies as `vector` does.
Shape Along(ConstView vector, Index length) {
  return vector.cols == 1 && vector.rows == length ? Shape{length, 1} : Shape{1, length};
}

}  // namespace

void Stream::Gemm(Op op_a, Op op_b, Coefficient alpha, ConstView a, ConstView b, Coefficient beta,
                  View c, Math math) {
  const auto [m, k] = Apply(op_a, a.shape());
  if (!Matches("gemm", a.type, Apply(op_b, {k, c.cols}), b)) return;
  if (!Admit("gemm", a.type, {m, c.cols}, c)) return;
  alpha = Rounded(alpha, c.type);
  beta = Rounded(beta, c.type);
  op_a = Simplest(op_a, c.type);
  op_b = Simplest(op_b, c.type);
  if (alpha == 0.0 || k == 0) return Scale(beta, c);
  if (c.cols == 1 && op_b != Op::kAdjoint) return blas().Gemv(op_a, alpha, a, b, beta, c);
  if (c.rows == 1 && op_a != Op::kAdjoint && op_b != Op::kAdjoint) {
    // cᵀ = α·op(B)ᵀ·aᵀ + β·cᵀ
    return blas().Gemv(op_b == Op::kNone ? Op::kTranspose : Op::kNone, alpha, b, a, beta, c);
  }
  if (math == Math::kTf32) return blas().GemmTf32(op_a, op_b, alpha, a, b, beta, c);
  blas().Gemm(op_a, op_b, alpha, a, b, beta, c);
}

void Stream::Gemv(Op op, Coefficient alpha, ConstView a, ConstView x, Coefficient beta, View y) {
  const auto [m, k] = Apply(op, a.shape());
  if (!Matches("gemv", a.type, Along(x, k), x) || !Admit("gemv", a.type, Along(y, m), y)) return;
  alpha = Rounded(alpha, y.type);
  if (alpha == 0.0 || k == 0) return Scale(beta, y);
  blas().Gemv(Simplest(op, y.type), alpha, a, x, Rounded(beta, y.type), y);
}

bool Stream::AdmitTriangular(const char* kernel, Side side, Coefficient alpha, ConstView a,
                             View b) {
  const Index order = side == Side::kLeft ? b.rows : b.cols;
  if (!Matches(kernel, b.type, {order, order}, a) || b.empty() || !status().ok()) return false;
  if (Rounded(alpha, b.type) != 0.0) return true;
  Fill(0, b);
  return false;
}

void Stream::Trmm(Side side, Uplo uplo, Op op, Diag diag, Coefficient alpha, ConstView a, View b) {
  if (!AdmitTriangular("trmm", side, alpha, a, b)) return;
  blas().Trmm({side, uplo, Simplest(op, b.type), diag}, Rounded(alpha, b.type), a, b);
}

void Stream::Trsm(Side side, Uplo uplo, Op op, Diag diag, Coefficient alpha, ConstView a, View b) {
  if (!AdmitTriangular("trsm", side, alpha, a, b)) return;
  blas().Trsm({side, uplo, Simplest(op, b.type), diag}, Rounded(alpha, b.type), a, b);
}

void Stream::RankK(Uplo uplo, Op op_a, Op op_b, Coefficient alpha, ConstView a, Coefficient beta,
                   View c) {
  alpha = Rounded(alpha, c.type);
  beta = Rounded(beta, c.type);
  if ((op_a == Op::kNone) == (op_b == Op::kNone)) {
    return Fail(absl::InternalError("rank-k update: exactly one factor must be transposed"));
  }
  if ((op_a == Op::kAdjoint || op_b == Op::kAdjoint) && (alpha.imag() != 0 || beta.imag() != 0)) {
    return Fail(absl::InternalError("rank-k update: a Hermitian result needs real α and β"));
  }
  const auto [n, k] = Apply(op_a, a.shape());
  if (!Admit("rank-k update", a.type, {n, n}, c)) return;
  if (alpha != 0.0 && k > 0) {
    return blas().RankK(uplo, Simplest(op_a, c.type), Simplest(op_b, c.type), alpha, a, beta, c);
  }
  for (Index j = 0; j < n; ++j) {
    Scale(beta, c.Sub(uplo == Uplo::kUpper ? Rect{0, j, j + 1, 1} : Rect{j, j, n - j, 1}));
  }
}

}  // namespace tilewise
