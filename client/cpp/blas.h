// Products and copies. A function that returns a Matrix records its step and does not wait for it.
#pragma once

#include <complex>
#include <optional>

#include "client/cpp/session.h"

namespace tilewise {

// A coefficient that is 0 until it is given a value, and knows whether it has been.
class OptionalCoefficient : public Coefficient {
 public:
  OptionalCoefficient() = default;
  OptionalCoefficient(double real, double imag = 0) : Coefficient(real, imag), given_(true) {}
  template <typename Real>
  OptionalCoefficient(std::complex<Real> value) : Coefficient(value), given_(true) {}

  bool given() const { return given_ || real() != 0 || imag() != 0; }

 private:
  bool given_ = false;
};

struct MultiplyOptions {
  Coefficient alpha = 1;
  // Required with `c`.
  OptionalCoefficient beta;
  // Required when β ≠ 0.
  std::optional<Operand> c;
  // Tests the result on the pool; see StepReport::residual.
  bool verify = false;
  // Gives the same bits on any pool and device.
  bool reproducible = false;
  // The session's if unset.
  std::optional<Precision> precision;
};

// α·a·b + β·c. As in NumPy, types are promoted, and a vector is a row on the left and a column on
// the right, and makes the product a vector.
Step MultiplyStep(const Operand& a, const Operand& b, const MultiplyOptions& options = {});
absl::StatusOr<Matrix> Multiply(Caller caller, const Operand& a, const Operand& b,
                                const MultiplyOptions& options = {});
// Waits and downloads. A small product of small operands takes one call to the service.
absl::StatusOr<HostMatrix> MultiplyToHost(Caller caller, const Operand& a, const Operand& b,
                                          const MultiplyOptions& options = {});

struct CopyOptions {
  // The operand's if unset. Complex does not convert to real.
  std::optional<ScalarType> type;
  bool conjugate = false;
  std::optional<Layout> layout;
};

// The operand as a matrix of its own.
Step CopyStep(const Operand& a, const CopyOptions& options = {});
absl::StatusOr<Matrix> Copy(Caller caller, const Operand& a, const CopyOptions& options = {});

}  // namespace tilewise
