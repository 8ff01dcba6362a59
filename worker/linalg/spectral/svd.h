// Distributed singular value decompositions, for any layouts and windows. Collective. NaN or
// infinity in A, and a singular value that overflows, are agreed errors.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "worker/device/host_svd.h"
#include "worker/linalg/context.h"

namespace tilewise {

// Where k singular triplets go. It owns nothing.
struct Triplets {
  DistView s;   // k×1, real
  DistView u;   // m×k, or empty if only `s` is wanted
  DistView vh;  // k×n, likewise
};

// A = U·diag(s)·Vᴴ with k = min(m, n).
absl::Status Svd(Context& ctx, HostSvd host_svd, const Operand& a, const Triplets& triplets);

struct Sketch {
  Index width = 0;  // from k to min(m, n)
  int power_iterations = 0;
  uint64_t seed = 0;
};

// The leading triplets of A, by randomized subspace iteration (Halko, Martinsson and Tropp,
// "Finding structure with randomness").
absl::Status TruncatedSvd(Context& ctx, HostSvd host_svd, const Operand& a, const Sketch& sketch,
                          const Triplets& triplets);

}  // namespace tilewise
