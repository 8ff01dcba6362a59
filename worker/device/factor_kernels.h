// The local kernels of Cholesky, LU and the Gram product: Stream::factors().
//
// They follow Stream's rules for order, errors and empty outputs, but trust the caller's shapes.
// `pivots` is one float64 column of row numbers, which give the view's top row the number `first`.
#pragma once

#include "core/view.h"
#include "worker/device/stream.h"

namespace tilewise {

class FactorKernels {
 public:
  explicit FactorKernels(Stream& stream) : stream_(stream) {}
  virtual ~FactorKernels() = default;

  // A stream whose kernels overtake this one's, and which lasts as long. Where kernels cannot
  // overlap, it is this stream itself.
  virtual Stream& urgent() { return stream_; }

  // Replaces the lower triangle with its Cholesky factor. The diagonal's imaginary part is not
  // read. A pivot that is not positive and finite stays on the diagonal, or leaves NaN there, and
  // spoils what follows.
  virtual void FactorCholesky(View square);
  // panel = panel·L⁻ᴴ by substitution, where L is such a factor.
  virtual void TrsmRightLowerAdjoint(ConstView lower, View panel);
  // P·panel = L·U by partial pivoting, stored as by getrf. The panel is not wide.
  virtual void FactorLu(View panel, Index first, View pivots);
  // For each i in turn, exchanges row i with the row that pivots[i] names, which is not above it.
  virtual void SwapRows(ConstView pivots, Index first, View a) = 0;
  // to[to_rows[i], :] = from[from_rows[i], :]. Each list is one int64 column, or empty for all rows
  // of its matrix.
  virtual void CopyRows(ConstView from, ConstView from_rows, View to, ConstView to_rows);

  // y = op(|A|)·x with float64 columns x and y, where |z| is |Re z| + |Im z|.
  virtual void MultiplyMagnitudes(Op op, ConstView a, ConstView x, View y) = 0;
  // a[i, j] = a[i, j]·rows[i]·cols[j] with float64 columns of factors. An empty `cols` is all ones.
  virtual void ScaleLines(ConstView rows, ConstView cols, View a) = 0;

  // The upper triangle = op(the lower one). Op::kAdjoint also makes the diagonal real.
  virtual void Mirror(Op op, View square);
  // `bound` (1×1, float64) is at least each part of any (A − Aᴴ)[i, j] / √|A[i, i]·A[j, j]|, and
  // infinite if a zero faces another value. The default is always infinite: it suits a device on
  // which two products with a vector are as fast as reading A beside its transpose.
  virtual void BoundAsymmetry(ConstView square, View bound);

 protected:
  Stream& stream() const { return stream_; }

 private:
  Stream& stream_;
};

// For backends: TrsmRightLowerAdjoint as products and calls of solve_leaf(lower, panel) on at most
// `leaf` columns.
void TrsmByHalves(Stream& stream, Index leaf, ConstView lower, View panel, const auto& solve_leaf) {
  if (panel.empty()) return;
  if (panel.cols <= leaf) return solve_leaf(lower, panel);
  const Index head = CeilDiv(panel.cols, 2 * leaf) * leaf;
  const Index tail = panel.cols - head;
  TrsmByHalves(stream, leaf, lower.Sub({0, 0, head, head}), panel.Cols(0, head), solve_leaf);
  stream.Gemm(Op::kNone, Op::kAdjoint, -1, panel.Cols(0, head), lower.Sub({head, 0, tail, head}), 1,
              panel.Cols(head, tail));
  TrsmByHalves(stream, leaf, lower.Sub({head, head, tail, tail}), panel.Cols(head, tail),
               solve_leaf);
}

}  // namespace tilewise
