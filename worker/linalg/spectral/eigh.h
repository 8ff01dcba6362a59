// The distributed Hermitian eigensolver. Collective.
#pragma once

#include "absl/status/status.h"
#include "core/spectral/eigh_choice.h"
#include "worker/linalg/context.h"

namespace tilewise {

// Where k eigenpairs go, in any layouts. It owns nothing.
struct Eigenpairs {
  Index first = 0;  // the position of the first among all, counted from the lowest
  DistView w;       // k×1, real, ascending
  DistView v;       // n×k, or empty if only `w` is wanted
};

// A·V = V·diag(w). `a` is finite, has the layout EighLayout, and is overwritten. Only its lower
// triangle counts. An eigenvalue that overflows is an agreed error. Costs EighCost.
absl::Status Eigh(Context& ctx, EighMethod method, const DistView& a, const Eigenpairs& pairs);

}  // namespace tilewise
