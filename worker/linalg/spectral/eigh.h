// The distributed Hermitian eigensolver. Collective.
#pragma once

#include "absl/status/status.h"
#include "core/spectral/eigh_choice.h"
#include "worker/linalg/context.h"
#include "worker/linalg/factor/structure.h"

namespace tilewise {

// Where k eigenpairs go, in any layouts. It owns nothing.
struct Eigenpairs {
  Index first = 0;  // the position of the first among all, counted from the lowest
  DistView w;       // k×1, real, ascending
  DistView v;       // n×k, or empty if only `w` is wanted
};

// 2^exponent·A·V = V·diag(w). `a` has the layout EighLayout, and is overwritten. Only its lower
// triangle counts. An entry that is not finite, or an eigenvalue that overflows, is an agreed
// error. Costs EighCost.
absl::Status Eigh(Context& ctx, EighMethod method, const DistView& a, const Eigenpairs& pairs,
                  int exponent = 0);

// The same for any operand, which stays as it is. It costs a copy in the layout EighLayout.
absl::Status Eigh(Context& ctx, EighMethod method, const HermitianOperand& a,
                  const Eigenpairs& pairs);

// A·V = L·Lᴴ·V·diag(w), likewise. Only L's lower triangle is read. If L·Lᴴ is singular in floating
// point, the error is agreed.
absl::Status GeneralizedEigh(Context& ctx, EighMethod method, const HermitianOperand& a,
                             const Operand& l, const Eigenpairs& pairs);

}  // namespace tilewise
