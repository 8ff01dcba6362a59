// BLAS on a ring of m slots, where the logical index i lives in slot i mod m.
#pragma once

#include <optional>

#include "client/cpp/session.h"
#include "core/cyclic/ring.h"

namespace tilewise {

// The operands have one type. Slots outside the window are never read, and keep y's values.
struct CyclicArguments {
  // m×m, or a vector for dmv and dsv. Not for axpby.
  std::optional<Operand> a;
  // A vector, or m×r.
  Operand x;
  // Zeros if unset.
  std::optional<Operand> y;
  // The window is [oldest, next).
  Index oldest = 0;
  Index next = 0;
  // 1 and 0 if unset. Not for dsv and trsv.
  std::optional<Coefficient> alpha;
  std::optional<Coefficient> beta;
  bool adjoint = false;
};

// The new y; CyclicRoutine gives the formulas.
Step CyclicStep(CyclicRoutine routine, const CyclicArguments& arguments);
// Records the step and does not wait for it.
absl::StatusOr<Matrix> Cyclic(Caller caller, CyclicRoutine routine,
                              const CyclicArguments& arguments);

}  // namespace tilewise
