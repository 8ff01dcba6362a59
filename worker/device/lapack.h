// The local kernels of QR and of the products with its Q: Stream::lapack().
//
// They follow Stream's rules for order, errors and empty outputs, but trust the caller's shapes. A
// leaf is a matrix of at most 64 real or 32 complex columns.
#pragma once

#include <cstdint>
#include <limits>

#include "core/distribution.h"
#include "core/view.h"

namespace tilewise {

class Stream;

// What CopyTrapezoid writes.
enum class Trapezoid {
  kUnitLower,  // the source below the diagonal, ones on it and zeros above
  kUpper,      // the source on and above the diagonal, and zeros below
  kUpperOnly,  // the source on and above the diagonal, and nothing below
};

// What the Gram matrix of a leaf A = Q·R says of the Q that its Cholesky factor gives.
enum class Verdict {
  kRejected,  // useless; the divisor is I
  kImproved,  // nearly orthonormal; the divisor is R
  kFinished,  // orthonormal to working precision; the divisor turns A into its reflectors
};

// One round of Cholesky QR on a leaf of n columns. All are n×n but `verdict`.
struct CholeskyRound {
  ConstView gram;  // Aᴴ·A
  ConstView top;   // A's first rows
  bool first;      // takes `factors` as I, whatever it holds
  // Upper triangular: the product of all rounds' R. When finished, also the first rows of V, as
  // geqrf stores them.
  View factors;
  View divisor;       // upper triangular; the caller replaces A with A·divisor⁻¹
  View block_factor;  // T, when finished
  View verdict;       // 1×1
};

// The thresholds behind a verdict. With A's columns scaled to norm 1, the largest squared norm of a
// column of R⁻¹ is the amplification: the factor by which errors in the Gram matrix reach Qᴴ·Q.
struct CholeskyLimits {
  explicit CholeskyLimits(ScalarType type) : max_amplification(1 / (32 * Epsilon(type))) {
    Dispatch(type, [&]<Scalar T>() {
      min_square = std::numeric_limits<Real<T>>::min() / (Epsilon(type) * Epsilon(type));
      max_square = std::numeric_limits<Real<T>>::max() / 16;
    });
  }

  // Of a column's norm, clear of underflow and overflow.
  double min_square = 0;
  double max_square = 0;
  double max_amplification;
  double finished_amplification = 2;
};

class LapackKernels {
 public:
  explicit LapackKernels(Stream& stream) : stream_(stream) {}
  virtual ~LapackKernels() = default;

  // `from` and `to`, which may be the same, are `rank`'s part of a matrix dealt as `where`. The
  // rest of `from` is not read, and what is copied is multiplied by `factor`.
  virtual void CopyTrapezoid(Trapezoid part, const Distribution& where, int rank, double factor,
                             ConstView from, View to) = 0;
  // `largest` (1×1, float64) = the largest magnitude of a real or imaginary part, with NaN as ∞.
  virtual void FindLargest(ConstView from, View largest) = 0;

  // D = C − A·op(B), where A has at least one column and D does not overlap C.
  virtual void SubtractProduct(ConstView c, ConstView a, Op op_b, ConstView b, View d);
  // to = α·op(U)·from or α·from·op(U). U holds zeros below its diagonal.
  virtual void MultiplyUpper(Side side, Op op, double alpha, ConstView upper, ConstView from,
                             View to);
  // T = (I + D·striu(G))⁻¹·D with D = diag(τ). Overwrites G.
  virtual void BuildBlockFactor(ConstView tau, View gram, View block_factor);

  virtual void RunCholeskyRound(const CholeskyRound& round);
  // leaf = leaf·U⁻¹, by substitution.
  virtual void TrsmRightUpper(ConstView upper, View leaf);

  // A leaf of n columns is cut into stack.rows / n tiles of equal height, at least n; the last also
  // takes the remainder. Householder QR replaces each tile with its Q and stacks its R.
  virtual void FactorTiles(View leaf, View stack);
  // Multiplies each such tile from the right by its n rows of the stack.
  virtual void MultiplyTiles(ConstView stack, View leaf);

 protected:
  Stream& stream() const { return stream_; }

 private:
  Stream& stream_;
};

}  // namespace tilewise
