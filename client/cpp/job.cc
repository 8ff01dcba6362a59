#include "client/cpp/job.h"

#include "client/cpp/internal/handles.h"
#include "client/cpp/internal/messages.h"

namespace tilewise {

Job::Job(std::shared_ptr<internal::SessionState> session, JobInfo info)
    : session_(std::move(session)), info_(std::move(info)), outputs_(info_.steps.size()) {
  for (size_t step = 0; step < outputs_.size(); ++step) {
    for (const MatrixInfo& output : info_.steps[step].outputs) {
      outputs_[step].emplace_back();
      if (output.id == 0) continue;
      outputs_[step].back() = internal::Access::MakeMatrix(session_, output, info_.id, step);
    }
  }
}

absl::StatusOr<Matrix> Job::Output(int step, int output) const {
  if (step < 0 || step >= std::ssize(outputs_) || output < 0 ||
      output >= std::ssize(outputs_[step])) {
    return absl::OutOfRangeError(
        absl::StrCat("job ", id(), " has no output ", output, " of step ", step));
  }
  if (!outputs_[step][output]) {
    return absl::FailedPreconditionError(absl::StrCat(
        "output ", output, " of step ", step, " was not kept; name it or set its `keep` option"));
  }
  return *outputs_[step][output];
}

absl::StatusOr<JobInfo> Job::Poll() const { return internal::GetJob(*session_, id()); }

absl::StatusOr<JobInfo> Job::Wait(absl::Duration timeout) const {
  ASSIGN_OR_RETURN(JobInfo job, internal::WaitForJob(*session_, id(), timeout));
  RETURN_IF_ERROR(job.error);
  return job;
}

absl::Status Job::Cancel() const {
  v1::CancelJobRequest request;
  request.set_job_id(id());
  return session_->CallPatiently<v1::Job>("CancelJob", request).status();
}

}  // namespace tilewise
