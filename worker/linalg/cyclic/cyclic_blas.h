// BLAS on a ring of slots, with the columns split across the ranks.
#pragma once

#include <optional>

#include "absl/status/status.h"
#include "core/cyclic/ring.h"
#include "worker/linalg/context.h"

namespace tilewise {

struct CyclicProblem {
  CyclicRoutine routine;
  Ring ring;
  bool adjoint = false;
  Coefficient alpha = 1;
  std::optional<Operand> a;  // absent for axpby
  Operand x;
  Coefficient beta = 0;
  std::optional<Operand> y;  // zeros if absent
};

// Collective. `result` gets the new y. A zero pivot is an error on all ranks.
absl::Status CyclicBlas(Context& ctx, const CyclicProblem& problem, const DistView& result);

}  // namespace tilewise
