// Adds the cost of a step's `verify` option to its plan.
#pragma once

#include <vector>

#include "core/plan/planner.h"

namespace tilewise {

// `matrices` are the operands and results that the test reads. It scales by at most `norms` norms
// of their rows or columns. `more` is the cost of anything else that it does, in float64 elements.
void PlanVerification(Planner& planner, const std::vector<Distribution>& matrices, Index norms = 0,
                      Cost more = {});

}  // namespace tilewise
