// The ways in which the product of a Multiply step can run.
#pragma once

#include "core/plan/planner.h"

namespace tilewise {

// The operands have been checked and the output added.
void PlanProduct(const v1::Multiply& multiply, const PlannedOperand& a, const PlannedOperand& b,
                 const Distribution& output, Planner& planner);

}  // namespace tilewise
