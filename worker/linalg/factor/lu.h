// The distributed LU factorization with partial pivoting. Collective.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "worker/linalg/context.h"

namespace tilewise {

// A[order, :] = L·U
struct LuFactors {
  // U on and above the diagonal, and L below it, as getrf stores them.
  Operand lu;
  std::vector<Index> order;
};

// Replaces a whole matrix, of any shape and layout, with its factors. Neither a zero pivot nor NaN
// stops it. Costs LuCost.
absl::StatusOr<LuFactors> Lu(Context& ctx, const DistView& a);

// B = A⁻¹·B, or A⁻ᴴ·B with Op::kAdjoint, for a square A.
absl::Status Divide(Context& ctx, const LuFactors& factors, Op op, const DistView& b);

// Between the order and one int64 column. One that does not list each row once is an agreed error.
absl::Status StoreOrder(Context& ctx, const std::vector<Index>& order, const DistView& column);
absl::StatusOr<std::vector<Index>> LoadOrder(Context& ctx, const Operand& column);

}  // namespace tilewise
