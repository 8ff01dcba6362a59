#include "server/calls/jobs.h"

#include "core/status_macros.h"

namespace tilewise::server {

absl::StatusOr<v1::Job> GetJob(Gateway& gateway, const v1::GetJobRequest& request, UserCall& call) {
  const Gateway::Access state(gateway);
  return state->jobs.Describe(call.owner(), request.job_id());
}

absl::StatusOr<v1::ListJobsResponse> ListJobs(Gateway& gateway, const v1::ListJobsRequest& request,
                                              UserCall& call) {
  ASSIGN_OR_RETURN(const Page page, ParsePage(request.page_size(), request.page_token()));
  const Gateway::Access state(gateway);
  return state->jobs.List(call.owner(), page, request.request_id_prefix());
}

absl::StatusOr<v1::Job> WaitJob(Gateway& gateway, const v1::WaitJobRequest& request,
                                UserCall& call) {
  Clock::time_point deadline = kNever;
  if (request.has_timeout()) {
    ASSIGN_OR_RETURN(const Clock::duration timeout, ParseDuration(request.timeout(), "timeout"));
    deadline = Clock::now() + timeout;
  }
  Gateway::Access state(gateway);
  const std::shared_ptr<Job> job = state->jobs.FindUnfinished(call.owner(), request.job_id());
  if (!job) return state->jobs.Describe(call.owner(), request.job_id());
  RETURN_IF_ERROR(
      Await(state.lock(), job->done, call, [&] { return job->status.done(); }, deadline));
  return state->jobs.Describe(*job);
}

absl::StatusOr<v1::Job> CancelJob(Gateway& gateway, const v1::CancelJobRequest& request,
                                  UserCall& call) {
  const Gateway::Change state(gateway);
  state->scheduler.Cancel(call.owner(), request.job_id(), "");
  return state->jobs.Describe(call.owner(), request.job_id());
}

absl::StatusOr<v1::Trace> GetTrace(Gateway& gateway, const v1::GetTraceRequest& request,
                                   UserCall& call) {
  const Gateway::Access state(gateway);
  return state->jobs.Trace(call.owner(), request.job_id());
}

}  // namespace tilewise::server
