// The local kernels that test a result with probe vectors: AccuracyKernels::probes().
//
// Whatever the matrices' type, a vector is three float64 columns: its real part, its imaginary
// part, and a bound, which is what it would be if no terms had cancelled. The caller has checked
// shapes, and no output or matrix is empty.
#pragma once

#include "core/view.h"
#include "worker/device/array_kernels.h"

namespace tilewise {
class Stream;
}

namespace tilewise::verify {

inline constexpr Index kVectorColumns = 3;

enum class Diagonal { kStored, kReal, kUnit, kZero };

// Which matrix a stored one stands for. What is not read counts as 0, whatever it holds.
struct Reading {
  bool transposed = false;
  bool conjugated = false;
  // Of the stored matrix.
  bool above = true;
  bool below = true;
  Diagonal diagonal = Diagonal::kStored;
};

// One rank's part of such a matrix.
struct Piece {
  ConstView stored;
  Positions positions;
  Reading reading;
};

class ProbeKernels {
 public:
  explicit ProbeKernels(Stream& stream) : stream_(stream) {}
  virtual ~ProbeKernels() = default;

  // x = scale·ProbeEntry at each index.
  virtual void FillProbe(GlobalIndices indices, double scale, View x);
  // y += α·A·x. The bound also allows for underflow in A's type. A real A takes x and α as real.
  virtual void AddProduct(Coefficient alpha, const Piece& a, ConstView x, View y) = 0;
  // Row i of y += the SquareSums of row i of A·diag(x's bounds), or of A if x is empty.
  virtual void AddRowSquares(const Piece& a, ConstView x, View y) = 0;
  // `worst` (2×1, float64, zeros before) = the largest RatioToBound in y, and the last row with it.
  virtual void FindWorst(ConstView y, View worst);

 protected:
  Stream& stream() const { return stream_; }

 private:
  Stream& stream_;
};

}  // namespace tilewise::verify
