// The way to the SVD of a triangle that a step's plan has chosen.
#pragma once

#include "worker/device/cpu/svd.h"
#include "worker/linalg/spectral/triangle_svd.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {

inline SvdSolver SvdSolverOf(const StepScope& scope) {
  return {SvdStrategyNamed(scope.plan().algorithm()), LapackSvd};
}

}  // namespace tilewise
