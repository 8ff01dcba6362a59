// Brings operands to where an algorithm works, and its result to where it is wanted. Collective.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "worker/linalg/context.h"

namespace tilewise {

struct PlacedOperand {
  ConstView local;
  Scratch copy;  // empty if the operand was in place
};

// The operand stays in place if it is aligned with `wanted` and the caller finds its storage
// `usable`. Otherwise the result is a packed copy. Ranks may differ in `usable`, since an aligned
// operand is copied with no communication.
absl::StatusOr<PlacedOperand> PlaceOperand(Context& ctx, const Operand& operand,
                                           const Distribution& wanted, bool usable);

// `compute` fills this rank's part of a packed matrix distributed as `where`, which ends up in
// `to`.
absl::Status ComputeInto(Context& ctx, const DistView& to, const Distribution& where,
                         absl::FunctionRef<absl::Status(View)> compute);

}  // namespace tilewise
