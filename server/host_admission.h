// Decides whether a step of a GPU pool fits in the host memory beside the GPU.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "tilewise/v1/job.pb.h"
#include "tilewise/v1/pool.pb.h"

namespace tilewise::server {

// Of the gateway's host, which stands in for the ranks' hosts.
int64_t PhysicalMemoryBytes();

// What a step may take on each rank if no limit is given, and every host has `host_bytes`.
int64_t HostShare(const v1::Pool& pool, int64_t host_bytes);

// RESOURCE_EXHAUSTED if the plan's host peak passes `limit`. Ranks run one step at a time, so peaks
// do not add up.
absl::Status CheckHostPeak(const v1::StepPlan& plan, int64_t limit);

}  // namespace tilewise::server
