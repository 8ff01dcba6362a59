// The local kernels of Cholesky, LU and the Gram product: Stream::factors().
//
// They follow Stream's rules for order, errors and empty outputs, but trust the caller's shapes.
// `pivots` is one float64 column of row numbers, which give the view's top row the number `first`.
#pragma once

#include "core/view.h"

namespace tilewise {

class Stream;

class FactorKernels {
 public:
  static constexpr Index kMaxCholeskyOrder = 1024;

  virtual ~FactorKernels() = default;

  // A stream whose kernels overtake this one's, and which lasts as long. Where kernels cannot
  // overlap, it is this stream itself.
  virtual Stream& urgent() = 0;

  // Replaces the lower triangle with its Cholesky factor. The diagonal's imaginary part is not
  // read. A pivot that is not positive and finite stays on the diagonal, and spoils what follows.
  virtual void FactorCholesky(View square) = 0;
  // P·panel = L·U by partial pivoting, stored as by getrf. The panel is not wide.
  virtual void FactorLu(View panel, Index first, View pivots) = 0;
  // For each i in turn, exchanges row i with the row that pivots[i] names, which is not above it.
  virtual void SwapRows(ConstView pivots, Index first, View a) = 0;

  // y = op(|A|)·x with float64 columns x and y, where |z| is |Re z| + |Im z|.
  virtual void MultiplyMagnitudes(Op op, ConstView a, ConstView x, View y) = 0;
  // a[i, j] = a[i, j]·rows[i]·cols[j] with float64 columns of factors. An empty `cols` is all ones.
  virtual void ScaleLines(ConstView rows, ConstView cols, View a) = 0;

  // The upper triangle = op(the lower one). Op::kAdjoint also makes the diagonal real.
  virtual void Mirror(Op op, View square) = 0;
};

}  // namespace tilewise
