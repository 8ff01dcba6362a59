#include "worker/device/cpu/blas.h"

#include <array>

#include "worker/device/cpu/openblas.h"

namespace tilewise {
namespace {

struct Half {
  Index first;
  Index count;
};

std::array<Half, 2> Halves(Index size) { return {{{0, size / 2}, {size / 2, size - size / 2}}}; }

// The part of `view` that holds these rows of op(view).
template <typename AnyView>
AnyView Rows(AnyView view, Half half, Op op = Op::kNone) {
  return op == Op::kNone ? view.Rows(half.first, half.count) : view.Cols(half.first, half.count);
}

template <typename AnyView>
AnyView Cols(AnyView view, Half half, Op op = Op::kNone) {
  return Rows(view, half, op == Op::kNone ? Op::kTranspose : Op::kNone);
}

template <typename AnyView>
AnyView Elements(AnyView vector, Half half) {
  return vector.cols == 1 ? Rows(vector, half) : Cols(vector, half);
}

template <typename AnyView>
AnyView Block(AnyView view, Half rows, Half cols) {
  return Cols(Rows(view, rows), cols);
}

}  // namespace

bool CpuBlas::SplitsRows(ConstView view, Op op) const {
  return op == Op::kNone ? view.rows > max_size_ : SplitsCols(view);
}

bool CpuBlas::SplitsCols(ConstView view, Op op) const {
  if (op != Op::kNone) return SplitsRows(view);
  return view.cols > max_size_ || (view.cols > 1 && view.ld > max_size_);
}

void CpuBlas::Gemm(Op op_a, Op op_b, Coefficient alpha, ConstView a, ConstView b, Coefficient beta,
                   View c) {
  if (SplitsRows(c) || SplitsRows(a, op_a)) {
    for (const Half m : Halves(c.rows)) {
      Gemm(op_a, op_b, alpha, Rows(a, m, op_a), b, beta, Rows(c, m));
    }
  } else if (SplitsCols(c) || SplitsCols(b, op_b)) {
    for (const Half n : Halves(c.cols)) {
      Gemm(op_a, op_b, alpha, a, Cols(b, n, op_b), beta, Cols(c, n));
    }
  } else if (SplitsCols(a, op_a) || SplitsRows(b, op_b)) {
    for (const Half k : Halves(Apply(op_a, a.shape()).cols)) {
      Gemm(op_a, op_b, alpha, Cols(a, k, op_a), Rows(b, k, op_b), k.first == 0 ? beta : 1, c);
    }
  } else {
    openblas::Gemm(op_a, op_b, alpha, a, b, beta, c);
  }
}

void CpuBlas::Gemv(Op op, Coefficient alpha, ConstView a, ConstView x, Coefficient beta, View y) {
  if (SplitsRows(a, op) || SplitsCols(y)) {
    for (const Half m : Halves(y.shape().elements())) {
      Gemv(op, alpha, Rows(a, m, op), x, beta, Elements(y, m));
    }
  } else if (SplitsCols(a, op) || SplitsCols(x)) {
    for (const Half k : Halves(x.shape().elements())) {
      Gemv(op, alpha, Cols(a, k, op), Elements(x, k), k.first == 0 ? beta : 1, y);
    }
  } else {
    // OpenBLAS applies β with `scal`, which keeps NaN on some processors.
    if (beta == 0.0) {
      Dispatch(y.type, [&]<Scalar T>() {
        for (Index i = 0; i < y.shape().elements(); ++i) y.as<T>()[i * Increment(y)] = 0;
      });
      beta = 1;
    }
    openblas::Gemv(op, alpha, a, x, beta, y);
  }
}

void CpuBlas::Trmm(Triangle how, Coefficient alpha, ConstView a, View b) {
  Triangular(/*solve=*/false, how, alpha, a, b);
}

void CpuBlas::Trsm(Triangle how, Coefficient alpha, ConstView a, View b) {
  Triangular(/*solve=*/true, how, alpha, a, b);
}

void CpuBlas::Triangular(bool solve, Triangle how, Coefficient alpha, ConstView a, View b) {
  const bool left = how.side == Side::kLeft;
  // A acts on the rows of facing(B), whose columns are independent.
  const Op facing = left ? Op::kNone : Op::kTranspose;
  if (SplitsCols(b, facing)) {
    for (const Half half : Halves(Apply(facing, b.shape()).cols)) {
      Triangular(solve, how, alpha, a, Cols(b, half, facing));
    }
    return;
  }
  if (!SplitsCols(a) && !SplitsRows(b, facing)) {
    return (solve ? openblas::Trsm : openblas::Trmm)(how, alpha, a, b);
  }
  // The off-diagonal block carries the `source` half of B into the `target` half.
  const auto [head, tail] = Halves(a.rows);
  const bool upper = how.uplo == Uplo::kUpper;
  const ConstView corner = upper ? Block(a, head, tail) : Block(a, tail, head);
  const bool into_head = left == (upper == (how.op == Op::kNone));
  const Half source = into_head ? tail : head;
  const Half target = into_head ? head : tail;
  const auto diagonal = [&](Half half, Coefficient factor) {
    Triangular(solve, how, factor, Block(a, half, half), Rows(b, half, facing));
  };
  const auto carry = [&](Coefficient factor, Coefficient beta) {
    const View from = Rows(b, source, facing);
    const View to = Rows(b, target, facing);
    left ? Gemm(how.op, Op::kNone, factor, corner, from, beta, to)
         : Gemm(Op::kNone, how.op, factor, from, corner, beta, to);
  };
  if (solve) {
    diagonal(source, alpha);
    carry(-1, alpha);
    diagonal(target, 1);
  } else {
    diagonal(target, alpha);
    carry(alpha, 1);
    diagonal(source, alpha);
  }
}

void CpuBlas::RankK(Uplo uplo, Op op_a, Op op_b, Coefficient alpha, ConstView a, Coefficient beta,
                    View c) {
  if (SplitsCols(c) || SplitsRows(a, op_a)) {
    const auto [head, tail] = Halves(c.rows);
    for (const Half n : {head, tail}) {
      RankK(uplo, op_a, op_b, alpha, Rows(a, n, op_a), beta, Block(c, n, n));
    }
    const Half m = uplo == Uplo::kUpper ? head : tail;
    const Half n = uplo == Uplo::kUpper ? tail : head;
    Gemm(op_a, op_b, alpha, Rows(a, m, op_a), Cols(a, n, op_b), beta, Block(c, m, n));
  } else if (SplitsCols(a, op_a)) {
    for (const Half k : Halves(Apply(op_a, a.shape()).cols)) {
      RankK(uplo, op_a, op_b, alpha, Cols(a, k, op_a), k.first == 0 ? beta : 1, c);
    }
  } else {
    openblas::RankK(uplo, op_a, op_b, alpha, a, beta, c);
  }
}

}  // namespace tilewise
