// General square systems A·X = B and inverses, for any layouts and windows.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "worker/linalg/context.h"
#include "worker/linalg/factor/lu.h"
#include "worker/linalg/factor/scaling.h"

namespace tilewise {

struct GeneralSystem {
  Operand a;
  // The identity if absent.
  std::optional<Operand> b;
  // Tried first. If they do not solve the system, A is factored again.
  std::optional<LuFactors> factors;
  // 0 skips the condition estimate.
  double rcond = 0;
};

struct GeneralReport {
  // In whose norms the residual was measured.
  Scaling scaling;
  bool by_qr = false;
};

// By LU, or by QR if LU's residual stays above rounding. Collective. These are agreed errors: NaN
// or infinity, a zero pivot, a scaled condition number above 1/rcond, and a solution that
// overflows.
absl::StatusOr<GeneralReport> SolveGeneral(Context& ctx, const GeneralSystem& system,
                                           const DistView& x);

}  // namespace tilewise
