#include "client/cpp/internal/handles.h"

#include "absl/time/clock.h"
#include "client/cpp/internal/messages.h"
#include "client/cpp/internal/recorder.h"

namespace tilewise::internal {

Resident::Resident(SessionState& session, const MatrixInfo& info, uint64_t job_id, size_t step,
                   uint64_t hold_id)
    : session(&session),
      type(info.spec.type),
      shape(info.spec.shape),
      vector(info.vector),
      unsent(info.id == 0) {
  Accept(info.id, job_id, step, hold_id);
}

Resident::~Resident() {
  if (claim != 0) session->Drop(claim);
}

absl::Status Resident::Send() const {
  if (unsent) {
    RETURN_IF_ERROR(CheckProcess());
    session->recorder().Flush();
  }
  return refusal;
}

void Resident::Accept(uint64_t new_id, uint64_t new_job_id, size_t new_step, uint64_t hold_id) {
  id = new_id;
  claim = hold_id != 0 ? hold_id : id;
  job_id = new_job_id;
  step = new_step;
  if (claim != 0) session->Hold(claim);
}

Matrix Access::MakeMatrix(std::shared_ptr<const Resident> resident, std::string name) {
  struct Owner {
    std::shared_ptr<SessionState> session;
    std::shared_ptr<const Resident> resident;
  };
  const auto owner =
      std::make_shared<Owner>(Owner{resident->session->shared_from_this(), std::move(resident)});
  return {std::shared_ptr<const Resident>(owner, owner->resident.get()), std::move(name)};
}

absl::StatusOr<Found> Find(const std::shared_ptr<SessionState>& session, const std::string& name) {
  v1::GetMatrixRequest request;
  request.mutable_matrix()->set_name(name);
  request.set_session_id(session->id());
  ASSIGN_OR_RETURN(const auto found, session->CallPatiently<v1::Matrix>("GetMatrix", request));
  const MatrixInfo info = FromProto(found);
  return Found{Access::MakeMatrix(session, info, /*job_id=*/0, /*step=*/0, found.hold_id()),
               info.spec};
}

absl::StatusOr<JobInfo> GetJob(SessionState& session, uint64_t job_id) {
  v1::GetJobRequest request;
  request.set_job_id(job_id);
  ASSIGN_OR_RETURN(const v1::Job job, session.CallPatiently<v1::Job>("GetJob", request));
  return FromProto(job);
}

absl::StatusOr<JobInfo> WaitForJob(SessionState& session, uint64_t job_id, absl::Duration timeout) {
  const absl::Duration slice =
      session.reports_progress() ? absl::Milliseconds(200) : absl::Minutes(1);
  const absl::Time deadline = absl::Now() + timeout;
  v1::WaitJobRequest request;
  request.set_job_id(job_id);
  for (int failures = 0;;) {
    *request.mutable_timeout() =
        ToProto(std::clamp(deadline - absl::Now(), absl::Milliseconds(1), slice));
    const absl::StatusOr<v1::Job> job = session.Call<v1::Job>("WaitJob", request);
    if (job.ok()) {
      failures = 0;
      session.Report({Progress::Phase::kCompute, job->progress(), job->stage()});
      if (job->done()) return FromProto(*job);
    } else if (failures > 0 && absl::IsNotFound(job.status())) {
      return absl::UnavailableError(
          absl::StrCat(session.address(), " restarted and lost job ", job_id, "; submit it again"));
    } else if (!absl::IsUnavailable(job.status()) || !session.PauseBeforeRetry(++failures)) {
      session.CancelJobIfStopped(job_id);
      return job.status();
    }
    if (absl::Now() >= deadline) {
      return absl::DeadlineExceededError(
          absl::StrCat("job ", job_id, " is not done after ", absl::FormatDuration(timeout)));
    }
  }
}

}  // namespace tilewise::internal
