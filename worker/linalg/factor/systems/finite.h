// The errors for a system or a solution that is not finite. Collective, and agreed.
#pragma once

#include <string_view>

#include "worker/linalg/factor/condition.h"

namespace tilewise {

inline absl::Status RequireFiniteInput(Context& ctx, const Operand& input, std::string_view name) {
  return RequireFinite(ctx, input, name, "a system must be finite");
}

inline absl::Status RequireFiniteSolution(Context& ctx, const DistView& x) {
  return RequireFinite(ctx, {x}, "the solution", "it overflows, so scale B down");
}

}  // namespace tilewise
