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

// All k = min(m, n) triplets of a finite matrix, for k up to 8192.
absl::StatusOr<SvdFactors> Svd(Caller caller, const Operand& a);
// s alone.
absl::StatusOr<Matrix> SingularValues(Caller caller, const Operand& a);

struct TruncatedSvdOptions {
  // How many more columns than `rank` the sketch has; 10 if unset.
  std::optional<Index> oversampling;
  // Passes over a·aᴴ that sharpen the sketch; 2 if unset.
  std::optional<int> power_iterations;
  uint64_t seed = 0;
};

// The leading `rank` triplets of any finite matrix, from a random sketch.
absl::StatusOr<SvdFactors> TruncatedSvd(Caller caller, const Operand& a, Index rank,
                                        const TruncatedSvdOptions& options = {});

// The outputs are s and, unless `values_only`, u and vh.
Step SvdStep(const Operand& a, bool values_only = false);
Step TruncatedSvdStep(const Operand& a, Index rank, const TruncatedSvdOptions& options = {});

}  // namespace tilewise
