// Products with the unitary matrix that Householder reflectors define (ormqr, orgqr). Collective.
#pragma once

#include <optional>

#include "absl/status/status.h"
#include "worker/linalg/context.h"

namespace tilewise {

// Q = H(1)…H(k), of order m, as a product of blocks I − V·T·Vᴴ. It owns nothing.
struct Reflectors {
  // m×n with n ≥ k, in any layout. Only what is below the diagonal of the first k columns is used.
  Operand vectors;
  // w×k, whole on every rank: each block's T, side by side, with zeros below its diagonal.
  ConstView block_factors;
};

// Builds `block_factors` (BlockFactorsShape) from `tau` (k×1), and leaves each ‖v‖² in `squares`
// (1×k). All three are whole on every rank.
absl::Status BuildBlockFactors(Context& ctx, const Operand& vectors, ConstView tau,
                               View block_factors, View squares);

// C = op(Q)·C or C·op(Q), for any layout and window. `op` is kNone or kAdjoint. Costs ApplyQCost.
absl::Status ApplyQ(Context& ctx, const Reflectors& q, Side side, Op op, const DistView& c);

// The same into `product`, which does not overlap C. Costs a Copy, then ApplyQCost on `product`.
absl::Status ApplyQ(Context& ctx, const Reflectors& q, Side side, Op op, const Operand& c,
                    const DistView& product);

// The same for matrices in host memory. One `window` of the product at a time is on the device
// while the panels of reflectors pass by.
absl::Status StreamedApplyQ(Context& ctx, const Reflectors& q, Side side, Op op, const Operand& c,
                            const DistView& product, Shape window);

// C = Q·C from the left or C·Qᴴ from the right, for a C that is zero beyond its first k rows or
// columns. With one panel that is half the work. Costs ApplyQCost.
absl::Status ExpandByQ(Context& ctx, const Reflectors& q, Side side, const DistView& c);

// `columns` (m×c, k ≤ c ≤ m) = the first columns of Q. `band` is the one that Qr was given. Costs
// ApplyQCost from the left.
absl::Status FormQ(Context& ctx, const Reflectors& q, const DistView& columns,
                   std::optional<Index> band = std::nullopt);

}  // namespace tilewise
