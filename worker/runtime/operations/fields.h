// Reads the fields that several operations have, `alpha` and `verify`, on a rank.
#pragma once

#include <utility>

#include "core/status_macros.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {

Coefficient AlphaOf(const auto& step) { return step.has_alpha() ? FromProto(step.alpha()) : 1; }

// If the step asks for it, calls test(context, roundoff, arguments...), and puts the residual in
// the step's report or fails the step. Collective. PlanVerification has counted the cost.
absl::Status Verify(const auto& step, StepScope& scope, const auto& test,
                    const auto&... arguments) {
  if (!step.verify()) return absl::OkStatus();
  const Precision used = std::exchange(scope.ctx().arithmetic().precision, {});
  ASSIGN_OR_RETURN(scope.residual(),
                   test(scope.ctx(), used.Roundoff(scope.output(0).type()), arguments...));
  return absl::OkStatus();
}

}  // namespace tilewise
