// Fields that several operations have, ready for use on a rank.
#pragma once

#include "worker/linalg/solve/triangular.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {

inline TriangularOperand TriangleOf(const v1::Triangular& a, const StepScope& scope) {
  return {scope.operand(a.matrix()), a.lower() ? Uplo::kLower : Uplo::kUpper,
          a.unit_diagonal() ? Diag::kUnit : Diag::kNonUnit};
}

Coefficient AlphaOf(const auto& step) { return step.has_alpha() ? FromProto(step.alpha()) : 1; }

}  // namespace tilewise
