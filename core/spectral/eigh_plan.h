// What the plan of an eigenproblem has decided, for the ranks.
#pragma once

#include "core/spectral/eigh_choice.h"
#include "tilewise/v1/job.pb.h"

namespace tilewise {

EighMethod EighMethodOf(const v1::StepPlan& plan);

}  // namespace tilewise
