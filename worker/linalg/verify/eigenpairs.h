// Tests the result of a Hermitian eigenproblem, under the rules of verify.h.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "worker/linalg/context.h"
#include "worker/linalg/factor/structure.h"

namespace tilewise::verify {

// The A and B of A·V = B·V·diag(w). It owns nothing.
struct Pencil {
  HermitianOperand a;
  // L with B = L·Lᴴ, whose upper triangle does not matter. Without it, B is I.
  std::optional<Operand> l;
  // B itself, if L was made from it.
  std::optional<HermitianOperand> b;
};

// A·V = B·V·diag(w) and Vᴴ·B·V = I, and w ascends. Costs PlanVerification with 2n norms,
// and before that the ConditionCost of L.
absl::StatusOr<double> EigenpairsOf(Context& ctx, double roundoff, const Pencil& pencil,
                                    const Operand& w, const Operand& v);

}  // namespace tilewise::verify
