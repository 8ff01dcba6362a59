// Singular value decompositions. Nothing here waits for a step but Wait.
#pragma once

#include <cstdint>
#include <optional>

#include "client/cpp/session.h"

namespace tilewise {

// a ≈ u·diag(s)·vh, with k triplets.
struct SvdFactors {
  // m×k, with orthonormal columns.
  Matrix u;
  // A real vector that descends.
  Matrix s;
  // k×n, with orthonormal rows.
  Matrix vh;

  absl::StatusOr<StepReport> Wait() const { return s.Wait(); }
};

struct SvdOptions {
  enum class Method { kFastest, kPolar, kDirect };

  // u is m×m and vh is n×n.
  bool full_matrices = false;
  // Tests the result on the pool; see StepReport::residual.
  bool verify = false;
  Method method = Method::kFastest;
};

// All k = min(m, n) triplets of a finite matrix.
absl::StatusOr<SvdFactors> Svd(Caller caller, const Operand& a, const SvdOptions& options = {});
// s alone.
absl::StatusOr<Matrix> SingularValues(Caller caller, const Operand& a,
                                      const SvdOptions& options = {});

struct TruncatedSvdOptions {
  // How many more columns than `rank` the sketch has; 10 if unset.
  std::optional<Index> oversampling;
  // A fixed number of passes over a·aᴴ, with no test of the result.
  std::optional<int> power_iterations;
  uint64_t seed = 0;
  // Otherwise it iterates until ‖a·v − s·u‖ is at most this share of each s; 10⁻⁴ if unset.
  std::optional<double> tolerance;
};

// The leading `rank` triplets of any finite matrix, from a random sketch.
absl::StatusOr<SvdFactors> TruncatedSvd(Caller caller, const Operand& a, Index rank,
                                        const TruncatedSvdOptions& options = {});

// The outputs are s and, unless `values_only`, u and vh.
Step SvdStep(const Operand& a, bool values_only = false, const SvdOptions& options = {});
Step TruncatedSvdStep(const Operand& a, Index rank, const TruncatedSvdOptions& options = {});

}  // namespace tilewise
