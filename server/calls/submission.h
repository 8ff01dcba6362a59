// The calls that plan and submit a job.
#pragma once

#include "server/gateway.h"
#include "tilewise/v1/service.pb.h"

namespace tilewise::server {

absl::StatusOr<v1::PlanResponse> Plan(Gateway& gateway, const v1::PlanRequest& request,
                                      UserCall& call);
absl::StatusOr<v1::Job> Submit(Gateway& gateway, const v1::SubmitRequest& request, UserCall& call);

struct Accepted {
  uint64_t id = 0;
  std::shared_ptr<Job> job;  // null if an earlier request with the same id made the job
};

// Checks, plans and queues a job, after waiting for room in the queue and in the user's quota.
absl::StatusOr<Accepted> Accept(Gateway::Access& state, const v1::SubmitRequest& request,
                                const RequestReading& reading, JobMode mode, v1::ElementOrder order,
                                const UserCall& call);

}  // namespace tilewise::server
