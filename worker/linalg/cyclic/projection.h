// What the L-BFGS steps share: reading a vector, and its inner products with the history.
#pragma once

#include <initializer_list>
#include <vector>

#include "absl/status/statusor.h"
#include "worker/linalg/cyclic/history.h"
#include "worker/linalg/cyclic/placement.h"

namespace tilewise {

// Collective. This rank's part of the vector, as one real column.
absl::StatusOr<PlacedOperand> PlaceVector(Context& ctx, const History& history, const Operand& v);

// A float64 matrix of inner products that starts as zeros. It must not outlive its context.
class Projection {
 public:
  static absl::StatusOr<Projection> Create(Context& ctx, const History& history, Shape shape);

  // Writes this rank's share of [Sᵀv₀, Yᵀv₀, …] to the rows from `first_row` on.
  void Add(const PairColumns& pairs, std::initializer_list<ConstView> vectors, Index first_row = 0);
  // Collective. Sums the ranks' shares.
  absl::Status Reduce();
  View products() const { return products_.local(); }

 private:
  explicit Projection(Context& ctx) : ctx_(&ctx) {}

  Context* ctx_;
  Scratch partials_;
  Scratch products_;
};

// The elements of a float64 view, column after column. Waits for the device.
absl::StatusOr<std::vector<double>> FetchDoubles(Context& ctx, ConstView view);
// The reverse.
absl::Status StoreDoubles(Context& ctx, const std::vector<double>& values, View view);

}  // namespace tilewise
