// The QR factorization, and products with its Q. Nothing here waits for a step but Wait.
#pragma once

#include <optional>
#include <utility>

#include "client/cpp/session.h"

namespace tilewise {

// A unitary m×m matrix Q as a step's input, stored as by LAPACK's geqrf.
struct ReflectorOperands {
  Operand vectors;
  Operand tau;
  // Built for the one step if unset.
  std::optional<Operand> block_factors;
};

struct QrOptions {
  // Tests the result on the pool; see StepReport::residual.
  bool verify = false;
};

struct ApplyQOptions {
  Side side = Side::kLeft;
  bool adjoint = false;
};

// Such a Q on the pool. Cheap to copy, immutable and thread-safe.
class HouseholderQ {
 public:
  HouseholderQ(Session session, Matrix reflectors, Matrix tau, Matrix block_factors)
      : session_(std::move(session)),
        reflectors_(std::move(reflectors)),
        tau_(std::move(tau)),
        block_factors_(std::move(block_factors)) {}

  const Matrix& reflectors() const { return reflectors_; }
  const Matrix& tau() const { return tau_; }
  ReflectorOperands operands() const { return {reflectors_, tau_, block_factors_}; }

  // Q's first columns, one for each reflector, or all m of them.
  absl::StatusOr<Matrix> Q(bool full = false,
                           std::source_location origin = std::source_location::current()) const;
  // Q·c, Qᴴ·c, c·Q or c·Qᴴ, without forming Q. From the right, a vector is a row.
  absl::StatusOr<Matrix> Apply(const Operand& c, const ApplyQOptions& options = {},
                               std::source_location origin = std::source_location::current()) const;
  absl::StatusOr<StepReport> Wait() const { return block_factors_.Wait(); }

 private:
  Session session_;
  Matrix reflectors_;
  Matrix tau_;
  Matrix block_factors_;
};

class QrFactors : public HouseholderQ {
 public:
  QrFactors(HouseholderQ q, Matrix r) : HouseholderQ(std::move(q)), r_(std::move(r)) {}

  // min(m, n)×n, with zeros below the diagonal.
  const Matrix& r() const { return r_; }

 private:
  Matrix r_;
};

// a = Q·R, for any finite matrix.
absl::StatusOr<QrFactors> Qr(Caller caller, const Operand& a, const QrOptions& options = {});
// R alone.
absl::StatusOr<Matrix> QrROnly(Caller caller, const Operand& a, const QrOptions& options = {});
// The Q of LAPACK's geqrf, or of a factorization whose parts were kept.
absl::StatusOr<HouseholderQ> Householder(Caller caller, const Matrix& reflectors,
                                         const Matrix& tau);

// The outputs are R and, unless `r_only`, the three parts that QrStepReflectors names.
Step QrStep(const Operand& a, bool r_only = false, const QrOptions& options = {});
// The Q of the QrStep at this position in the job.
ReflectorOperands QrStepReflectors(int step);
Step BlockFactorsStep(const Operand& reflectors, const Operand& tau);
Step ApplyQStep(const ReflectorOperands& q, const Operand& c, const ApplyQOptions& options = {});
Step FormQStep(const ReflectorOperands& q, bool full = false);

}  // namespace tilewise
