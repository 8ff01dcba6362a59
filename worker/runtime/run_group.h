// Runs a group of steps on this rank.
#pragma once

#include "tilewise/internal/link.pb.h"
#include "worker/linalg/context.h"
#include "worker/runtime/rank_state.h"

namespace tilewise {

// Collective, unless every plan is rank-local. One group runs at a time.
internal::GroupDone RunGroup(RankState& rank, internal::GroupCommand& group, StepSignals& signals);

}  // namespace tilewise
