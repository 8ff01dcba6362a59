// The plan that all steps share which make their output in one pass.
#pragma once

#include <span>

#include "core/arrays/passes.h"
#include "core/plan/planner.h"

namespace tilewise {

// Adds the output, in a layout that leaves an operand in place if there is one.
absl::Status PlanPass(Planner& planner, std::span<const PassOperand> operands, ScalarType type,
                      Shape shape);

}  // namespace tilewise
