// What `verify` adds to the plan of a step.
#pragma once

#include <optional>
#include <vector>

#include "core/plan/planner.h"
#include "core/plan/reflectors.h"

namespace tilewise {

// `matrices` are the operands and results that the test reads. It scales by at most `norms` norms
// of their rows or columns, and applies `q` to a vector.
void PlanVerification(Planner& planner, const std::vector<Distribution>& matrices, Index norms = 0,
                      const std::optional<PlannedReflectors>& q = std::nullopt);

}  // namespace tilewise
