// Kernels for norms, condition estimates and iterative refinement, from Stream::accuracy().
//
// The caller has checked shapes and types, and no view is empty. Long sums are cut into slices of
// equal length, which a GPU adds up side by side and the caller combines.
#pragma once

#include "core/view.h"

namespace tilewise {

class Stream;

namespace verify {
class ProbeKernels;
}

class AccuracyKernels {
 public:
  explicit AccuracyKernels(Stream& stream) : stream_(stream) {}
  virtual ~AccuracyKernels() = default;

  // sums[3·s … 3·s + 2, j] = the SquareSums of slice s of a's column j. `sums` is float64.
  virtual void SumSquares(ConstView a, View sums) = 0;
  // a[:, j] /= divisors[j]. `divisors` is one float64 column.
  virtual void DivideColumns(ConstView divisors, View a);
  // op(A)·X in double-double, with `op` kNone or kAdjoint. `terms` is a row of blocks that each
  // have the product's shape and together add up to it: each slice's rounded sum, then what that
  // lacks.
  virtual void DoubledProduct(Op op, ConstView a, ConstView x, View terms) = 0;

  // See probe_kernels.h.
  virtual verify::ProbeKernels& probes() = 0;

 protected:
  Stream& stream() const { return stream_; }

 private:
  Stream& stream_;
};

}  // namespace tilewise
