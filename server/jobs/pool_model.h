// A pool that need not exist, for planning.
#pragma once

#include "absl/status/statusor.h"
#include "core/distribution.h"
#include "tilewise/v1/pool.pb.h"

namespace tilewise::server {

// `real` supplies what the model leaves out. `steps` is the length of the job to be planned.
absl::StatusOr<PoolShape> ModelledPool(const v1::PoolModel& model, PoolShape real, int steps);

}  // namespace tilewise::server
