// Fields that several operations have, ready for use on a rank.
#pragma once

#include "worker/runtime/step_scope.h"

namespace tilewise {

Coefficient AlphaOf(const auto& step) { return step.has_alpha() ? FromProto(step.alpha()) : 1; }

}  // namespace tilewise
