// The determinant of a square matrix, for any layout and window.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "worker/linalg/context.h"

namespace tilewise {

// Equal on all ranks. The default is that of an empty matrix.
struct Determinant {
  Coefficient value = 1;
  Coefficient sign = 1;
  double logarithm = 0;  // of the magnitude
  bool by_qr = false;
  // Of the factorization, if that was tested.
  std::optional<double> residual;
};

// By LU, or by QR if LU's elements grow too much. NaN and infinity in A spread to the result, as in
// NumPy. Collective.
absl::StatusOr<Determinant> DeterminantOf(Context& ctx, const Operand& a, bool verified);

}  // namespace tilewise
