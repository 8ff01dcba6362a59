// What a back end implements, one interface for each family of kernels. In every family, the pure
// virtual kernels are required. The others have defaults, which a back end may override for speed.
//
// Stream has already checked shapes and types and dealt with the trivial cases: no view is empty,
// α is not 0, coefficients are exact in the views' type, and a real type never gets Op::kAdjoint.
// Kernels report errors through Stream::Fail.
#pragma once

#include <cstdint>
#include <span>

#include "core/distribution.h"
#include "core/view.h"
#include "worker/device/stream.h"

namespace tilewise {

// Either side may be in host or in device memory.
class TransferKernels {
 public:
  explicit TransferKernels(Stream& stream) : stream_(stream) {}
  virtual ~TransferKernels() = default;

  virtual void CopyBytes(const void* from, void* to, int64_t bytes) = 0;
  // With a gap between the columns of at least one view.
  virtual void CopyStrided(ConstView from, View to);
  virtual void Memset(void* to, uint8_t value, int64_t bytes);

 protected:
  Stream& stream() const { return stream_; }

 private:
  Stream& stream_;
};

class ElementKernels {
 public:
  explicit ElementKernels(Stream& stream) : stream_(stream) {}
  virtual ~ElementKernels() = default;

  virtual void Fill(Coefficient value, View to) = 0;
  virtual void Axpby(Coefficient alpha, Op op, ConstView from, Coefficient beta, View to) = 0;
  // The type is complex.
  virtual void Conjugate(View view);
  // Runs of length 0 may occur.
  virtual void CopyRuns(ConstView from, View to, std::span<const Run> rows,
                        std::span<const Run> cols, bool accumulate);

 protected:
  Stream& stream() const { return stream_; }

 private:
  Stream& stream_;
};

// How a triangular matrix acts on another.
struct Triangle {
  Side side;
  Uplo uplo;
  Op op;
  Diag diag;
};

class BlasKernels {
 public:
  explicit BlasKernels(Stream& stream) : stream_(stream) {}
  virtual ~BlasKernels() = default;

  virtual void Gemm(Op op_a, Op op_b, Coefficient alpha, ConstView a, ConstView b, Coefficient beta,
                    View c) = 0;
  // The type is float32 or complex64.
  virtual void GemmTf32(Op op_a, Op op_b, Coefficient alpha, ConstView a, ConstView b,
                        Coefficient beta, View c) {
    Gemm(op_a, op_b, alpha, a, b, beta, c);
  }
  virtual void Gemv(Op op, Coefficient alpha, ConstView a, ConstView x, Coefficient beta, View y);
  virtual void Trmm(Triangle how, Coefficient alpha, ConstView a, View b) = 0;
  virtual void Trsm(Triangle how, Coefficient alpha, ConstView a, View b) = 0;
  virtual void RankK(Uplo uplo, Op op_a, Op op_b, Coefficient alpha, ConstView a, Coefficient beta,
                     View c);

 protected:
  Stream& stream() const { return stream_; }

 private:
  Stream& stream_;
};

// `value` rounded to `type`.
inline Coefficient Rounded(Coefficient value, ScalarType type) {
  return Dispatch(type, [&]<Scalar T>() { return Coefficient(Narrow<T>(value)); });
}

// Spells a real type's adjoint as its transpose.
inline Op Simplest(Op op, ScalarType type) {
  return op == Op::kAdjoint && !IsComplex(type) ? Op::kTranspose : op;
}

// BLAS's `ld`, which for a single column need not be the parent's.
inline Index LeadingDimension(ConstView view) { return view.cols == 1 ? view.rows : view.ld; }

// BLAS's `inc`, of one row or one column.
inline Index Increment(ConstView vector) { return vector.cols == 1 ? 1 : vector.ld; }

}  // namespace tilewise
