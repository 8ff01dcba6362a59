// Scales the rows and columns of a matrix to like sizes, so that pivots and the condition number
// do not depend on units. For any layouts and windows.
#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "worker/linalg/context.h"

namespace tilewise {

// Powers of two, equal on all ranks.
struct Scaling {
  std::vector<double> rows;
  std::vector<double> cols;

  // Whether the factors of the rows, and those of the columns, are about equal.
  bool even() const;
};

// A = diag(rows)·A·diag(cols), so that the magnitudes in each row and column add up to about 1. It
// treats the sides in turn, from `first`: the left is the rows. A is finite and square. Collective.
absl::StatusOr<Scaling> Equilibrate(Context& ctx, Side first, const DistView& a);

// |A|·weights, equal on all ranks, where |z| is |Re z| + |Im z|. No weights are ones. Collective.
absl::StatusOr<std::vector<double>> RowSums(Context& ctx, const Operand& a,
                                            std::span<const double> weights = {});

// a[i, j] *= rows[i]·cols[j]. No `cols` are ones.
absl::Status ScaleLines(Context& ctx, std::span<const double> rows, std::span<const double> cols,
                        const DistView& a);

inline absl::Status ScaleRows(Context& ctx, std::span<const double> factors, const DistView& a) {
  return ScaleLines(ctx, factors, {}, a);
}

}  // namespace tilewise
