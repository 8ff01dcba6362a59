// How a job is accepted, cancelled and ended.
#include "server/scheduler.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "server/job_log.h"

namespace tilewise::server {
namespace {

constexpr int64_t kBytesPerQueuedStep = 2 << 10;
// Requests this small never wait for other sessions' large ones.
constexpr int64_t kSmallRequestBytes = 16 << 10;

v1::JobState StateAfter(const absl::Status& outcome) {
  if (outcome.ok()) return v1::JOB_STATE_SUCCEEDED;
  return absl::IsCancelled(outcome) ? v1::JOB_STATE_CANCELLED : v1::JOB_STATE_FAILED;
}

// Whether an output that is still to come will take a name, or is pinned from outside the job.
bool IsWanted(const Job& job) {
  if (job.saving > 0) return true;
  absl::flat_hash_map<const Matrix*, int> own_pins;
  const auto remaining = job.steps | std::views::drop(job.answered);
  for (const JobStep& step : remaining) {
    for (const Matrix* input : step.inputs) ++own_pins[input];
  }
  for (const JobResult& result : job.results) ++own_pins[result.matrix];
  return std::ranges::any_of(remaining, [&](const JobStep& step) {
    return std::ranges::any_of(step.outputs, [&](const Matrix* output) {
      return output && (!output->naming.name.empty() || output->pins > 1 + own_pins[output]);
    });
  });
}

}  // namespace

int64_t Scheduler::Weigh(const v1::SubmitRequest& request) {
  return static_cast<int64_t>(request.ByteSizeLong()) + request.steps_size() * kBytesPerQueuedStep;
}

bool Scheduler::HasRoom(const std::string& owner, uint64_t session_id,
                        int64_t request_bytes) const {
  if (queue_.lane(owner, session_id).size() >= kMaxUnfinishedJobsPerSession) return false;
  return request_bytes <= kSmallRequestBytes ||
         queue_.request_bytes(owner) < kMaxQueuedRequestBytesPerUser;
}

absl::StatusOr<std::shared_ptr<Job>> Scheduler::Submit(const User& user,
                                                       const v1::SubmitRequest& request,
                                                       RequestIdentity identity, JobPlan plan,
                                                       v1::ElementOrder result_order,
                                                       Clock::time_point deadline) {
  if (queue_.jobs(user.name) >= kMaxUnfinishedJobsPerUser) {
    return absl::ResourceExhaustedError(absl::StrCat("the queue is at its limit of ",
                                                     kMaxUnfinishedJobsPerUser,
                                                     " unfinished jobs for one user"));
  }
  RETURN_IF_ERROR(history(user.name).CheckRoom(identity));
  RETURN_IF_ERROR(keeper_ ? keeper_->CheckJob(plan)
                          : admission_.Check(plan.serial_peak, "the job"));
  auto job = std::make_shared<Job>();
  if (!keeper_) {
    job->serial = !admission_.Fits(plan.overlapped_peak);
    job->claimed_bytes = job->serial ? plan.serial_peak : plan.overlapped_peak;
    job->ticket = admission_.Enqueue(job->claimed_bytes);
  }
  job->owner = user.name;
  job->deadline = deadline;
  job->session_id = request.session_id();
  job->request = std::move(identity);
  job->request_bytes = Weigh(request);
  job->status.set_id(next_id_++);
  job->status.set_request_id(request.request_id());
  job->status.set_state(v1::JOB_STATE_QUEUED);
  *job->status.mutable_create_time() = TimestampIn();
  BindJob(std::move(plan), result_order, catalogue_, *job);
  if (keeper_) keeper_->OnSubmitted(job, request.scratch());
  Enqueue(job);
  LogSubmitted(*job);
  return job;
}

void Scheduler::Resume(const std::shared_ptr<Job>& job) {
  next_id_ = std::max(next_id_, job->status.id() + 1);
  if (job->status.done()) {
    histories_[job->owner].AddRequest(job->status.request_id(), job->status.id());
    return histories_[job->owner].Add(*job);
  }
  for (const v1::StepStatus& step : job->status.steps()) {
    job->temporary_bytes = std::max(job->temporary_bytes, ClaimOf(step.plan()));
  }
  Enqueue(job);
}

void Scheduler::Settle(const std::string& owner, uint64_t id) {
  if (const std::shared_ptr<Job> job = FindUnfinished(owner, id)) {
    job->settled = true;  // which is recorded when it ends
  } else if (histories_[owner].Settle(id) && keeper_) {
    keeper_->OnSettled(id);
  }
}

void Scheduler::ForgetOldJobs() {
  for (auto& [owner, history] : histories_) Forget(history);
}

void Scheduler::Forget(JobHistory& history) {
  for (const uint64_t id : history.Forget(Clock::now())) {
    if (keeper_) keeper_->OnForgotten(id);
  }
}

void Scheduler::Enqueue(const std::shared_ptr<Job>& job) {
  histories_[job->owner].AddRequest(job->status.request_id(), job->status.id());
  unfinished_[job->status.id()] = job;
  queue_.Add(job);
  if (job->deadline != kNever) deadlines_.emplace(job->deadline, job->status.id());
}

void Scheduler::Cancel(const std::string& owner, uint64_t id, std::string_view reason) {
  if (const std::shared_ptr<Job> job = FindUnfinished(owner, id)) {
    Interrupt(*job, absl::CancelledError(absl::StrCat("job ", id, " was cancelled", reason)));
  }
}

void Scheduler::CancelUnwanted(const std::string& owner, uint64_t session_id) {
  // Newest first, because cancelling a job withdraws its interest in earlier ones.
  const JobQueue::Lane jobs = queue_.lane(owner, session_id);
  for (const std::shared_ptr<Job>& job : jobs | std::views::reverse) {
    if (!IsWanted(*job)) Cancel(owner, job->status.id(), " because its session ended");
  }
}

void Scheduler::FailAll(const absl::Status& error) {
  while (!unfinished_.empty()) Finish(*std::shared_ptr(unfinished_.begin()->second), error);
}

void Scheduler::FinishIfComplete(Job& job) {
  if (job.status.done() || job.answered < std::ssize(job.steps) || job.saving > 0) return;
  Finish(job, absl::OkStatus());
}

void Scheduler::OnSaved(uint64_t job_id, const Matrix& output, const absl::Status& outcome) {
  const std::shared_ptr<Job> job = FindUnfinished(output.owner, job_id);
  if (!job) return;
  for (v1::StepStatus& step : *job->status.mutable_steps()) {
    for (v1::Matrix& description : *step.mutable_outputs()) {
      if (description.id() == output.id) description = server::Describe(output);
    }
  }
  --job->saving;
  outcome.ok() ? FinishIfComplete(*job) : Finish(*job, outcome);
}

void Scheduler::Finish(Job& job, const absl::Status& outcome) {
  job.status.set_done(true);
  job.status.set_state(StateAfter(outcome));
  *job.status.mutable_end_time() = TimestampIn();
  if (outcome.ok()) {
    job.status.set_progress(1);
    ++totals_.jobs_succeeded;
  } else {
    ++(absl::IsCancelled(outcome) ? totals_.jobs_cancelled : totals_.jobs_failed);
    job.status.mutable_error()->set_code(outcome.raw_code());
    job.status.mutable_error()->set_message(outcome.message());
    const absl::Status error = job.OutputError();
    for (int index = job.answered; index < std::ssize(job.steps); ++index) {
      for (Matrix* output : job.steps[index].outputs) {
        if (output != nullptr) catalogue_.MarkFailed(*output, error);
      }
      for (v1::Matrix& output : *job.status.mutable_steps(index)->mutable_outputs()) {
        if (output.id() != 0) output.set_state(v1::MATRIX_STATE_FAILED);
      }
      if (index >= job.sent) Unpin(job.steps[index]);
    }
    AskToStop(job);
  }
  if (!job.started() && !keeper_) admission_.Withdraw(job.ticket);
  ReleaseIfIdle(job);
  histories_[job.owner].Add(job);
  LogEnded(job);
  if (keeper_) keeper_->OnFinished(unfinished_.at(job.status.id()));
  Forget(histories_[job.owner]);
  job.done.notify_all();

  deadlines_.erase({job.deadline, job.status.id()});
  queue_.Remove(job);
  unfinished_.erase(job.status.id());
}

void Scheduler::Unpin(JobStep& step) {
  if (keeper_) keeper_->OnStepEnded(step);
  for (Matrix* input : std::exchange(step.inputs, {})) catalogue_.Unpin(*input);
  for (Matrix* output : std::exchange(step.outputs, {})) {
    if (output != nullptr) catalogue_.Unpin(*output);
  }
}

void Scheduler::ReleaseIfIdle(Job& job) {
  if (job.status.done() && job.started() && job.answered == job.sent) {
    admission_.Release(std::exchange(job.claimed_bytes, 0));
  }
}

}  // namespace tilewise::server
