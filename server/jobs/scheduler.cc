#include "server/jobs/scheduler.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "server/jobs/job_log.h"

namespace tilewise::server {
namespace {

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
      // Whoever asks for memory has a pin of its own as well.
      return output && (!output->naming.name.empty() ||
                        output->pins - output->memory.claims > 1 + own_pins[output]);
    });
  });
}

absl::Status FirstError(const std::vector<Matrix*>& matrices) {
  const auto failed = std::ranges::find_if(matrices, &Matrix::failed);
  return failed == matrices.end() ? absl::OkStatus() : (*failed)->error;
}

std::string PrefixOf(const Job& job, int step) {
  return StepPrefix(step, job.status.steps(step).plan().operation());
}

absl::Status Overdue(const Job& job) {
  return absl::DeadlineExceededError(
      absl::StrCat("job ", job.status.id(), " did not end within its timeout"));
}

// A change to a history cannot be discarded, as other steps' results can. So it waits while what it
// rests on may yet fail.
bool ChangeMustWait(const Job& job) {
  const JobStep& step = job.steps[job.sent];
  const auto pending = [](const Matrix* input) { return input->state == v1::MATRIX_STATE_PENDING; };
  return step.changes_history &&
         (job.answered < job.sent || std::ranges::any_of(step.inputs, pending));
}

}  // namespace

absl::StatusOr<std::shared_ptr<Job>> Scheduler::Submit(const std::string& owner,
                                                       const v1::SubmitRequest& request,
                                                       RequestIdentity identity, JobPlan plan,
                                                       v1::ElementOrder result_order,
                                                       Clock::time_point deadline) {
  RETURN_IF_ERROR(jobs_.CheckLimits(owner, identity));
  RETURN_IF_ERROR(admission_.Check(plan.peak_bytes, "the job"));
  for (int index = 0; const PlannedStep& step : plan.steps) {
    RETURN_IF_ERROR(Prefixed(StepPrefix(index++, step.plan.operation()),
                             residency_.Check(step.input_bytes + ClaimOf(step.plan), "it")));
  }
  auto job = std::make_shared<Job>();
  job->admitted_bytes = plan.peak_bytes;
  job->ticket = admission_.Enqueue(plan.peak_bytes);
  job->owner = owner;
  job->deadline = deadline;
  job->session_id = request.session_id();
  job->request = std::move(identity);
  job->request_bytes = JobTable::Weigh(request);
  job->status.set_id(jobs_.NewId());
  job->status.set_request_id(request.request_id());
  job->status.set_state(v1::JOB_STATE_QUEUED);
  *job->status.mutable_create_time() = TimestampIn();
  BindJob(std::move(plan), result_order, catalogue_, *job);
  store_.OnSubmitted(job, request.scratch());
  Enqueue(job);
  LogSubmitted(*job);
  return job;
}

void Scheduler::Resume(const std::shared_ptr<Job>& job) {
  if (job->status.done()) return jobs_.Add(job);
  for (const v1::StepStatus& step : job->status.steps()) {
    job->temporary_bytes = std::max(job->temporary_bytes, ClaimOf(step.plan()));
  }
  job->space = Job::Space::kAdmitted;  // a store that keeps jobs can spill, and so has space
  Enqueue(job);
}

void Scheduler::Enqueue(const std::shared_ptr<Job>& job) {
  jobs_.Add(job);
  if (job->deadline != kNever) deadlines_.emplace(job->deadline, job->status.id());
}

void Scheduler::Pump() {
  while (!deadlines_.empty() && deadlines_.begin()->first <= Clock::now()) {
    const std::shared_ptr<Job> job = jobs_.unfinished().at(deadlines_.begin()->second);
    deadlines_.erase(deadlines_.begin());
    Interrupt(*job, Overdue(*job));
  }
  if (!sender_.pool()) return;
  const auto advance = [this](const std::shared_ptr<Job>& job) { return Advance(job); };
  do {
    sender_.Free(catalogue_.TakeFreed());
  } while (!sender_.full() && jobs_.queue().Offer(advance));
}

bool Scheduler::Advance(const std::shared_ptr<Job>& job) {
  std::vector<Matrix*>& awaited = job->awaited;
  while (!awaited.empty() && !awaited.back()->awaits_its_step()) awaited.pop_back();
  absl::Status error = FirstError(job->steps[job->sent].inputs);
  if (!awaited.empty()) error.Update(awaited.back()->error);
  if (!error.ok()) {
    Finish(*job, error);
    return true;
  }
  if (ChangeMustWait(*job) || MustRunAlone(*job) || !TryAdmit(*job)) return false;
  const absl::StatusOr<bool> claimed = TryClaim(*job);
  if (!claimed.ok()) {
    Finish(*job, Prefixed(PrefixOf(*job, job->sent), claimed.status()));
    return true;
  }
  if (*claimed) SendStep(job);
  return *claimed;
}

bool Scheduler::MustRunAlone(const Job& job) {
  if (!sender_.busy()) return awaiting_idle_ = false;
  // Otherwise another step would be blamed with it.
  const auto running = jobs_.unfinished().find(sender_.running_job());
  return awaiting_idle_ |= job.pool_losses > 0 || (running != jobs_.unfinished().end() &&
                                                   running->second->pool_losses > 0);
}

bool Scheduler::TryAdmit(Job& job) {
  if (job.space == Job::Space::kAdmitted) return true;
  // A job that held space while it waited for another could keep that one from starting.
  if (!job.awaited.empty() || !admission_.TryStart(job.ticket)) return false;
  job.space = Job::Space::kAdmitted;
  for (Matrix* output : std::exchange(job.lasting, {})) {
    output->memory.admitted = true;
    job.admitted_bytes -= output->bytes;
  }
  return true;
}

absl::StatusOr<bool> Scheduler::TryClaim(Job& job) {
  JobStep& step = job.steps[job.sent];
  ASSIGN_OR_RETURN(const bool prepared, store_.PrepareStep(job, step));
  if (!prepared) {
    DropClaim(step);
    return false;
  }
  if (!step.claim) {
    if (std::ranges::any_of(step.inputs, &Matrix::awaits_its_step)) return false;
    step.claim = residency_.Ask(step.inputs, ClaimOf(step.command.plan()));
  }
  RETURN_IF_ERROR(step.claim->error);
  return step.claim->pool != nullptr;
}

void Scheduler::DropClaim(JobStep& step) {
  if (!step.claim) return;
  for (Matrix* input : step.inputs) input->memory.running -= step.claim->sent ? 1 : 0;
  residency_.Drop(*std::exchange(step.claim, nullptr));
}

void Scheduler::SendStep(const std::shared_ptr<Job>& job) {
  if (job->status.state() == v1::JOB_STATE_QUEUED) {
    job->status.set_state(v1::JOB_STATE_RUNNING);
    ++totals_.jobs_started;
    totals_.queued_seconds += job->age();
  }
  jobs_.queue().EndTurn(*job);
  const int index = job->sent++;
  JobStep& step = job->steps[index];
  step.claim->sent = true;
  for (Matrix* input : step.inputs) ++input->memory.running;
  bool keeps_output = false;
  for (Matrix* output : step.outputs) {
    if (output != nullptr) residency_.AddOutput(*step.claim, *output);
    keeps_output |= output != nullptr;
  }
  // `on_answer` keeps the job alive for the other two.
  const auto on_rank_answer = [job = job.get(), index](int rank, const internal::StepDone& done) {
    if (!job->status.done()) job->timeline.Add(index, rank, done, job->age());
  };
  const auto on_progress = [job = job.get()](double progress) {
    if (!job->status.done()) job->NoteProgress(progress * job->steps[job->answered].share);
  };
  sender_.Send(step.command, step.command.plan().rank_local() && !keeps_output,
               {job->status.id(),
                [this, job](internal::StepDone answer) { OnAnswer(*job, std::move(answer)); },
                on_rank_answer, on_progress});
}

void Scheduler::OnAnswer(Job& job, internal::StepDone answer) {
  const int index = job.answered;
  JobStep& step = job.steps[index];
  const absl::Status ran = ToStatus(answer.error());
  if (ran.ok() && sender_.pool()) store_.OnStepRan(job, step, answer);
  if (!job.status.done()) {
    absl::Status outcome = FirstError(step.inputs);
    if (outcome.ok()) {
      outcome = ran;
      if (outcome.ok()) outcome = RecordStep(index, std::move(answer), job);
      if (!outcome.ok()) outcome = Prefixed(PrefixOf(job, index), outcome);
      if (absl::IsCancelled(outcome) && Clock::now() >= job.deadline) outcome = Overdue(job);
    }
    outcome.ok() ? OnStepSucceeded(job, index) : Finish(job, outcome);
  }
  EndStep(step);
  ++job.answered;
  FinishIfComplete(job);
  ReleaseIfIdle(job);
}

void Scheduler::OnStepSucceeded(Job& job, int index) {
  v1::StepStatus& status = *job.status.mutable_steps(index);
  ++totals_.steps;
  totals_.step_seconds += status.report().seconds();
  totals_.flops += status.plan().flops();
  totals_.bytes_moved += status.report().bytes_moved();
  job.pool_losses = 0;
  store_.OnStepSucceeded(job, index);
  for (int i = 0; Matrix* output : job.steps[index].outputs) {
    v1::Matrix& description = *status.mutable_outputs(i++);
    if (output == nullptr) continue;
    if (output->storage.saving_for == 0) catalogue_.MarkReady(*output);
    if (description.id() != 0) description = Describe(*output);
  }
}

void Scheduler::OnSaved(uint64_t job_id, const Matrix& output, const absl::Status& outcome) {
  const std::shared_ptr<Job> job = jobs_.FindUnfinished(output.owner, job_id);
  if (!job) return;
  for (v1::StepStatus& step : *job->status.mutable_steps()) {
    for (v1::Matrix& description : *step.mutable_outputs()) {
      if (description.id() == output.id) description = Describe(output);
    }
  }
  --job->saving;
  outcome.ok() ? FinishIfComplete(*job) : Finish(*job, outcome);
}

void Scheduler::OnPoolLost(const std::string& cause) {
  sender_.set_pool(nullptr);
  Rewind(cause);
  sender_.AnswerAll();
  catalogue_.LoseAll(cause);
  for (const auto& [id, job] : std::map(jobs_.unfinished())) {
    absl::Status error;
    for (const JobStep& step : job->steps) error.Update(FirstError(step.inputs));
    if (!error.ok()) Finish(*job, error);
  }
}

void Scheduler::Rewind(const std::string& cause) {
  sender_.TakeBack([&](uint64_t job_id) { return jobs_.unfinished().contains(job_id); });
  for (const auto& [id, job] : std::map(jobs_.unfinished())) {
    for (JobStep& step : job->steps | std::views::drop(job->answered)) DropClaim(step);
    const bool had_started = job->started();
    if (std::exchange(job->sent, job->answered) > job->answered) ++job->pool_losses;
    if (!job->started()) job->status.set_state(v1::JOB_STATE_QUEUED);
    if (had_started && !store_.durable()) {
      Finish(*job, absl::UnavailableError(
                       absl::StrCat(PrefixOf(*job, job->answered), "the pool was lost (", cause,
                                    "); its matrices are gone and it is restarting")));
    } else if (job->pool_losses >= kMaxPoolLosses) {
      Finish(*job, absl::InternalError(absl::StrCat(
                       PrefixOf(*job, job->answered), "the pool was lost ", job->pool_losses,
                       " times while it ran this step (", cause, "), so it is not tried again")));
    }
  }
}

void Scheduler::Cancel(const std::string& owner, uint64_t id, std::string_view reason) {
  if (const std::shared_ptr<Job> job = jobs_.FindUnfinished(owner, id)) {
    Interrupt(*job, absl::CancelledError(absl::StrCat("job ", id, " was cancelled", reason)));
  }
}

void Scheduler::CancelUnwanted(const std::string& owner, uint64_t session_id) {
  // Newest first, because cancelling a job withdraws its interest in earlier ones.
  const JobQueue::Lane jobs = jobs_.queue().lane(owner, session_id);
  for (const std::shared_ptr<Job>& job : jobs | std::views::reverse) {
    if (!IsWanted(*job)) Cancel(owner, job->status.id(), " because its session ended");
  }
}

void Scheduler::FailAll(const absl::Status& error) {
  for (const auto& [id, job] : std::map(jobs_.unfinished())) Finish(*job, error);
}

void Scheduler::Interrupt(Job& job, const absl::Status& error) {
  if (job.sent == std::ssize(job.steps) && job.steps.back().changes_history) {
    return sender_.AskToStop(job.status.id());
  }
  Finish(job, error);
}

void Scheduler::FinishIfComplete(Job& job) {
  if (job.status.done() || job.answered < std::ssize(job.steps) || job.saving > 0) return;
  Finish(job, absl::OkStatus());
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
      if (index >= job.sent) EndStep(job.steps[index]);
    }
    sender_.AskToStop(job.status.id());
  }
  ReleaseIfIdle(job);
  LogEnded(job);
  job.done.notify_all();
  deadlines_.erase({job.deadline, job.status.id()});
  jobs_.Retire(job);
}

void Scheduler::EndStep(JobStep& step) {
  DropClaim(step);
  store_.OnStepEnded(step);
  for (Matrix* input : std::exchange(step.inputs, {})) catalogue_.Unpin(*input);
  for (Matrix* output : std::exchange(step.outputs, {})) {
    if (output != nullptr) catalogue_.Unpin(*output);
  }
}

void Scheduler::ReleaseIfIdle(Job& job) {
  if (!job.status.done() || job.answered < job.sent) return;
  switch (std::exchange(job.space, Job::Space::kReleased)) {
    case Job::Space::kWaiting:
      return admission_.Withdraw(job.ticket);
    case Job::Space::kAdmitted:
      return admission_.Release(job.admitted_bytes);
    case Job::Space::kReleased:
      return;
  }
}

}  // namespace tilewise::server
