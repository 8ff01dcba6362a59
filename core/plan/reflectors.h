// The checks and costs of a `Reflectors` message, for every step that has one.
#pragma once

#include "absl/status/statusor.h"
#include "core/plan/planner.h"

namespace tilewise {

struct PlannedReflectors {
  ScalarType type;
  Distribution vectors;  // m×k: the columns that have a τ
  Op stored;             // the op of the operand
};

// Also adds what LoadReflectors takes on a rank. All parts must have the type of the step's first
// operand.
absl::StatusOr<PlannedReflectors> PlanReflectors(const v1::Reflectors& q, Planner& planner);

}  // namespace tilewise
