// The calls that plan and submit a job.
#pragma once

#include "server/gateway.h"
#include "tilewise/v1/service.pb.h"

namespace tilewise::server {

absl::StatusOr<v1::PlanResponse> Plan(Gateway& gateway, const v1::PlanRequest& request,
                                      UserCall& call);
absl::StatusOr<v1::Job> Submit(Gateway& gateway, const v1::SubmitRequest& request, UserCall& call);

struct JobOptions {
  JobMode mode = JobMode::kSubmit;
  v1::ElementOrder result_order = v1::ELEMENT_ORDER_UNSPECIFIED;
  const v1::StepOutputRef* fetch = nullptr;  // only of a batch
};

struct Accepted {
  uint64_t id = 0;                     // 0 for a batch all of whose steps were refused
  std::shared_ptr<Job> job;            // null if an earlier request with the same id made the job
  std::vector<absl::Status> refusals;  // of each step, if `id` is 0
};

// Checks, plans and queues a job, after waiting for room in the queue and in the user's quota. A
// batch's `release` is sure to have been applied only if it made a job.
absl::StatusOr<Accepted> Accept(Gateway::Access& state, const v1::SubmitRequest& request,
                                const RequestReading& reading, const JobOptions& options,
                                const UserCall& call);

}  // namespace tilewise::server
