// What a batch adds to the planning of a job: its fetch, the refusal of single steps, and groups.
#pragma once

#include <cstdint>

#include "server/jobs/job_plan.h"

namespace tilewise::server {

// Whether the step has a name, a file, a history or several right results, for each of which the
// state directory has rules of its own.
bool MustRunAlone(const PlannedStep& planned);

// INVALID_ARGUMENT unless the matrix can come back in the answer to a batch.
absl::Status CheckFetchable(const MatrixSpec& spec);

// Has the output come back with the ranks' answer. One that is spread over the ranks is first
// gathered by one more step, unless it is kept and so can be downloaded. Does nothing if there is
// no such output, or it cannot be fetched.
void PlanFetch(const v1::StepOutputRef& fetch, const PoolShape& pool, JobPlan& job);

// Refuses each step for which `check` fails, and those that use its outputs. `check` also gets the
// bytes per rank that the job would have added while the step runs, and the most of those is
// returned. `freed_after` has, for each step, the bytes of inputs that go when it has run.
int64_t RefuseSteps(absl::FunctionRef<absl::Status(const PlannedStep&, int64_t bytes)> check,
                    std::vector<int64_t> freed_after, JobPlan& job);

// Joins short steps into groups, unless the job's peak would then pass `room_bytes`.
void GroupSteps(const PoolShape& pool, int64_t room_bytes, JobPlan& job);

}  // namespace tilewise::server
