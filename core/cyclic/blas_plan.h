// Plans the copies that bring the operands of cyclic and L-BFGS steps into place.
#pragma once

#include "core/cyclic/ring.h"
#include "core/plan/planner.h"

namespace tilewise {

// For a routine that the plan has checked.
CyclicRoutine FromProto(v1::CyclicRoutine routine);

// Books the copy of an operand that is not aligned with `wanted`, or not `usable` as it is stored.
void PlanPlacement(Planner& planner, const PlannedOperand& operand, const Distribution& wanted,
                   bool usable);

// Books the copy of a result that is computed as `where` and kept as `to`.
void PlanComputeInto(Planner& planner, ScalarType type, const Distribution& to,
                     const Distribution& where);

}  // namespace tilewise
