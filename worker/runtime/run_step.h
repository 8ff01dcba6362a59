// Runs one step on this rank.
#pragma once

#include "tilewise/internal/link.pb.h"
#include "worker/linalg/context.h"
#include "worker/runtime/rank_state.h"

namespace tilewise {

// Collective, unless the plan is rank-local. One step runs at a time.
internal::StepDone RunStep(RankState& rank, internal::RunStep& command, StepSignals& signals);

}  // namespace tilewise
