// The kernels that work on a ring of slots: cyclic BLAS, and the two passes of L-BFGS.
#pragma once

#include <span>

#include "core/cyclic/ring.h"
#include "core/view.h"

namespace tilewise {

class Stream;

// With m the ring's slots. Any m×1 view may be given as a row instead, which makes it strided.
struct CyclicCall {
  CyclicRoutine routine = CyclicRoutine::kAxpby;
  Ring ring;
  bool adjoint = false;
  Coefficient alpha = 1;  // α = 0 never reads a or x. dsv and trsv take α = 1 and β = 0.
  ConstView a;            // m×m or m×1; empty for axpby
  ConstView x;            // m×r
  Coefficient beta = 0;   // β = 0 never reads y inside the window
  ConstView y;            // m×r; zeros if empty
  // Gets the new y in every slot. It may be y, and except in gemv and hemv it may be x.
  View result;
  // If not null, pinned host memory that gets the position of the window's oldest zero pivot, even
  // when r = 0. It is not written if there is none.
  Index* zero_pivot = nullptr;
};

// Two real matrices of one shape and leading dimension, with a column for each slot of the ring.
struct PairColumns {
  Ring ring;
  ConstView s;
  ConstView y;
};

// The terms of v·v_factor + S·s_weights + Y·y_weights·y_factor. The weights are m×1 float64.
struct PairWeights {
  double v_factor = 1;
  ConstView s_weights;
  ConstView y_weights;
  double y_factor = 1;
};

// By default they run on the host. The calls follow Stream's rules, and never read a slot outside
// the window.
class CyclicKernels {
 public:
  explicit CyclicKernels(Stream& stream) : stream_(stream) {}
  virtual ~CyclicKernels() = default;

  // On a GPU, one launch.
  void Apply(CyclicCall call);

  // The window's rows of products = [Sᵀv₀, Yᵀv₀, Sᵀv₁, Yᵀv₁], for one or two columns v, in one
  // pass. Sums are in float64, and in the same order every time. `partials` is float64 workspace
  // with a column of at least 2·vectors·m rows for each part into which the sums may be cut.
  void Project(const PairColumns& pairs, std::span<const ConstView> vectors, View partials,
               View products);

  // result = the weighted sum, in one pass and in float64.
  void Combine(const PairColumns& pairs, const PairWeights& weights, ConstView v, View result);

 private:
  // α is 0 only in axpby, and β is 0 if y is empty. The result may be empty if zero_pivot is set.
  virtual void RunApply(const CyclicCall& call);
  // The window is not empty, but the columns may be.
  virtual void RunProject(const PairColumns& pairs, std::span<const ConstView> vectors,
                          View partials, View products);
  // The result is not empty, but the window may be.
  virtual void RunCombine(const PairColumns& pairs, const PairWeights& weights, ConstView v,
                          View result);

  // Whether the kernel should run. Fails the stream unless its operands are `consistent`.
  bool Admit(const char* kernel, bool consistent);

  Stream& stream_;
};

// The distance between the elements of one column of a ring's operand.
inline Index SlotStride(ConstView view, const Ring& ring) {
  return view.rows == ring.slots ? 1 : view.ld;
}

// r, for a ring's m×r operand.
inline Index ColumnCount(ConstView view, const Ring& ring) {
  return view.shape().elements() / ring.slots;
}

}  // namespace tilewise
