// The checks and costs that every step with Householder reflectors shares.
#pragma once

#include "absl/status/statusor.h"
#include "core/householder/costs.h"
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

// What multiplying a probe by Q adds to PlanVerification.
Cost ProbeByQCost(const PoolShape& pool, const PlannedReflectors& q);

}  // namespace tilewise
