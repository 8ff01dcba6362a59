// A step's `Reflectors` message, ready for use on a rank.
#pragma once

#include "absl/status/statusor.h"
#include "worker/linalg/householder/apply_q.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {

struct LoadedReflectors {
  Reflectors q;
  Scratch storage;  // of the block factors, unless they are used where they lie
};

// Collective. Builds the block factors if the message has none, and refuses parts that do not
// belong together. PlanReflectors has counted the cost.
absl::StatusOr<LoadedReflectors> LoadReflectors(const v1::Reflectors& message, StepScope& scope);

}  // namespace tilewise
