// The products and triangular solves.
#include <utility>

#include "worker/device/conformance/checks.h"

namespace tilewise::conformance {
namespace {

void Gemm(Trial& trial) {
  const Shape c{trial.Size("m"), trial.Size("n")};
  const Index k = trial.Size("k");
  const Op op_a = trial.AnyOp("A's op");
  const Op op_b = trial.AnyOp("B's op");
  const View a = trial.Matrix(Apply(op_a, {c.rows, k}));
  const View b = trial.Matrix(Apply(op_b, {k, c.cols}));
  trial.stream().Gemm(op_a, op_b, kAlpha, a, b, kBeta, trial.Matrix(c));
  const View unread = trial.Matrix(c, [](Index, Index, Coefficient) { return NAN; });
  trial.stream().Gemm(op_a, op_b, 1, a, b, 0, unread);
}

void Gemv(Trial& trial) {
  const Shape shape{trial.Size("m"), trial.Size("n")};
  const Op op = trial.AnyOp("op");
  const View a = trial.Matrix(Apply(op, shape));
  const View x = trial.Matrix(Apply(trial.AnyOp("x's op"), {shape.cols, 1}));
  const View y = trial.Matrix(Apply(trial.AnyOp("y's op"), {shape.rows, 1}));
  trial.stream().Gemv(op, kAlpha, a, x, kBeta, y);
}

template <auto kKernel>
void Triangular(Trial& trial) {
  const Shape b{trial.Size("m"), trial.Size("n")};
  const Side side = trial.Choose("side", {Side::kLeft, Side::kRight});
  const Uplo uplo = trial.Choose("triangle", {Uplo::kLower, Uplo::kUpper});
  const Diag diag = trial.Choose("diagonal", {Diag::kNonUnit, Diag::kUnit});
  const Op op = trial.AnyOp("op");
  const View a = trial.Regular(side == Side::kLeft ? b.rows : b.cols);
  (trial.stream().*kKernel)(side, uplo, op, diag, kAlpha, a, trial.Matrix(b));
}

void RankK(Trial& trial) {
  const Shape shape{trial.Size("n"), trial.Size("k")};
  const Uplo uplo = trial.Choose("triangle", {Uplo::kLower, Uplo::kUpper});
  Op op_a = Op::kNone;
  Op op_b = trial.Choose("op", {Op::kTranspose, Op::kAdjoint});
  if (trial.Choose("turned", {false, true})) std::swap(op_a, op_b);
  const View a = trial.Matrix(Apply(op_a, shape));
  trial.stream().RankK(uplo, op_a, op_b, kAlpha.real(), a, kBeta.real(), trial.Regular(shape.rows));
}

}  // namespace

std::vector<Check> BlasChecks() {
  return {{"Gemm", Gemm, Depth::kQuick},
          {"Gemv", Gemv, Depth::kQuick},
          {"Trmm", Triangular<&Stream::Trmm>, Depth::kQuick},
          {"Trsm", Triangular<&Stream::Trsm>, Depth::kQuick},
          {"RankK", RankK}};
}

}  // namespace tilewise::conformance
