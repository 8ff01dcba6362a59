// The calls on jobs that have been submitted.
#pragma once

#include "server/gateway.h"
#include "tilewise/v1/service.pb.h"

namespace tilewise::server {

absl::StatusOr<v1::Job> GetJob(Gateway& gateway, const v1::GetJobRequest& request, UserCall& call);
absl::StatusOr<v1::ListJobsResponse> ListJobs(Gateway& gateway, const v1::ListJobsRequest& request,
                                              UserCall& call);
absl::StatusOr<v1::Job> WaitJob(Gateway& gateway, const v1::WaitJobRequest& request,
                                UserCall& call);
absl::StatusOr<v1::Job> CancelJob(Gateway& gateway, const v1::CancelJobRequest& request,
                                  UserCall& call);
absl::StatusOr<v1::Trace> GetTrace(Gateway& gateway, const v1::GetTraceRequest& request,
                                   UserCall& call);

}  // namespace tilewise::server
