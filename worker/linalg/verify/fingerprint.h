// One number that tells whether two runs of a step gave the same matrix, to rounding.
#pragma once

#include <complex>
#include <cstdint>

#include "absl/status/statusor.h"
#include "worker/linalg/context.h"

namespace tilewise {

struct FingerprintShare {
  std::complex<double> value;
  // How far rounding may move it. The ranks' tolerances add as squares.
  double tolerance = 0;
};

// This rank's terms of pᵀ·A·q, for fixed random p and q. Their sum over the ranks is the same for
// every layout. Reads A once, in as much workspace as it is given. Not collective.
absl::StatusOr<FingerprintShare> TakeFingerprint(Context& ctx, const ConstDistView& a,
                                                 int64_t workspace_bytes);

}  // namespace tilewise
