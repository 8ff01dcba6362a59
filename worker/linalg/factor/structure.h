// Finds which triangle of a square matrix holds its entries. Collective, for any layouts and
// windows, and equal on all ranks.
#pragma once

#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "worker/linalg/context.h"

namespace tilewise {

// The Hermitian matrix that has this triangle of the operand, after its op. The other triangle and
// the imaginary part of the diagonal do not matter.
struct HermitianOperand {
  Operand matrix;
  Uplo uplo = Uplo::kLower;
  std::string_view name = "A";  // in errors
};

// Whether A has only zeros on one side of its diagonal. NaN is not zero. It reads at most that
// side, and usually one line of it if the answer is no. Costs StructureCost.
absl::StatusOr<bool> OnlyZeros(Context& ctx, const Operand& a, Uplo side);

// A's lower triangle if A is Hermitian to rounding, and its upper if it has only zeros below the
// diagonal. Anything else, but for a bare lower triangle, is an agreed error. Rounding is judged
// beside the diagonal, as suits a definite matrix, or beside `size`. Costs StructureCost.
absl::StatusOr<HermitianOperand> AsHermitian(Context& ctx, const Operand& a,
                                             std::string_view name = "A",
                                             std::optional<double> size = std::nullopt);

}  // namespace tilewise
