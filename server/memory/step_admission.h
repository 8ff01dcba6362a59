// Decides whether a step fits on a rank whose memory has two parts: its device's and its host's.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "core/distribution.h"
#include "tilewise/v1/job.pb.h"

namespace tilewise::server {

// RESOURCE_EXHAUSTED if either part is too small. Ranks run one step at a time and move idle
// matrices off the device, so steps do not add up. `input_bytes` is per rank.
absl::Status CheckStepFits(const v1::StepPlan& plan, int64_t input_bytes, const PoolShape& pool);

}  // namespace tilewise::server
