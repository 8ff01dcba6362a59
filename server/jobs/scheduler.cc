#include "server/jobs/scheduler.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "core/plan/plan.h"
#include "core/status_macros.h"
#include "server/jobs/job_log.h"
#include "server/jobs/wanted_work.h"

namespace tilewise::server {
namespace {

v1::JobState StateAfter(const absl::Status& outcome) {
  if (outcome.ok()) return v1::JOB_STATE_SUCCEEDED;
  return absl::IsCancelled(outcome) ? v1::JOB_STATE_CANCELLED : v1::JOB_STATE_FAILED;
}

absl::Status FirstError(const std::vector<Matrix*>& matrices) {
  const auto failed = std::ranges::find_if(matrices, &Matrix::failed);
  return failed == matrices.end() ? absl::OkStatus() : (*failed)->error;
}

absl::Status InStep(StepGroup& group, int step, const absl::Status& status) {
  return status.ok() ? status : Prefixed(StepPrefix(step, group.step(step)), status);
}

// For the first step that has yet to answer.
absl::Status InNextStep(Job& job, const absl::Status& status) {
  for (StepGroup& group : job.groups | std::views::drop(job.answered)) {
    for (int step = group.first; step < group.end(); ++step) {
      if (!job.status.steps(step).has_error()) return InStep(group, step, status);
    }
  }
  return status;
}

absl::Status Overdue(const Job& job) {
  return absl::DeadlineExceededError(
      absl::StrCat("job ", job.status.id(), " did not end within its timeout"));
}

// A change to a history cannot be discarded, as other steps' results can. So it waits while what it
// rests on may yet fail.
bool ChangeMustWait(const Job& job) {
  const StepGroup& group = job.groups[job.sent];
  const auto pending = [](const Matrix* input) { return input->state == v1::MATRIX_STATE_PENDING; };
  return group.changes_history &&
         (job.answered < job.sent || std::ranges::any_of(group.inputs, pending));
}

}  // namespace

absl::Status Scheduler::Submit(const std::shared_ptr<Job>& job, const v1::SubmitRequest& request,
                               JobPlan plan, v1::ElementOrder result_order) {
  RETURN_IF_ERROR(jobs_.CheckLimits(job->owner, job->request));
  RETURN_IF_ERROR(admission_.Check(plan.peak_bytes, "the job"));
  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    const PlannedStep& step = plan.steps[index];
    const absl::Status fits = residency_.Check(step.input_bytes + ClaimOf(step.plan), "it");
    if (!fits.ok()) return Prefixed(StepPrefix(index, step.step), fits);
  }
  job->admitted_bytes = plan.peak_bytes;
  job->ticket = admission_.Enqueue(plan.peak_bytes);
  job->session_id = request.session_id();
  job->request_bytes = JobTable::Weigh(request);
  job->status.set_id(jobs_.NewId());
  job->status.set_request_id(request.request_id());
  job->status.set_state(v1::JOB_STATE_QUEUED);
  *job->status.mutable_create_time() = TimestampIn();
  BindJob(std::move(plan), result_order, catalogue_, *job);
  store_.OnSubmitted(job, request.scratch());
  Enqueue(job);
  LogSubmitted(*job);
  return absl::OkStatus();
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
  const auto settled = [&](const Matrix* input) {
    return !input->awaits_its_step() || (job->is_batch() && input->failed());
  };
  while (!awaited.empty() && settled(awaited.back())) awaited.pop_back();
  StepGroup& group = job->groups[job->sent];
  absl::Status error = FirstError(group.inputs);
  if (!awaited.empty()) error.Update(awaited.back()->error);
  if (!error.ok()) {
    job->is_batch() ? FailSome(*job, group, [](int) { return absl::OkStatus(); })
                    : Finish(*job, error);
    return true;
  }
  if (ChangeMustWait(*job) || MustRunAlone(*job) || !TryAdmit(*job)) return false;
  const absl::StatusOr<bool> claimed = TryClaim(*job);
  if (!claimed.ok()) {
    FailNextGroup(*job, claimed.status());
    return true;
  }
  if (*claimed) SendGroup(job);
  return *claimed;
}

void Scheduler::FailNextGroup(Job& job, const absl::Status& error) {
  StepGroup& group = job.groups[job.sent];
  if (!job.is_batch()) return Finish(job, InStep(group, group.first, error));
  absl::flat_hash_set<uint64_t> lost;
  for (const Matrix* input : group.inputs) {
    if (!input->on_ranks() && (input->storage.damaged || !input->saved())) lost.insert(input->id);
  }
  const auto is_lost = [&](const v1::Operand* operand) { return lost.contains(operand->id()); };
  FailSome(job, group, [&](int step) {
    const bool blamed =
        lost.empty() || std::ranges::any_of(MutableOperands(group.step(step)), is_lost);
    return blamed ? InStep(group, step, error) : absl::OkStatus();
  });
}

void Scheduler::FailSome(Job& job, StepGroup& group, absl::FunctionRef<absl::Status(int)> outcome) {
  if (!FailSteps(outcome, catalogue_, group, job)) return;
  store_.OnStepsFailed(job, group);
  job.done.notify_all();
  const auto failed = [](const v1::StepStatus& step) { return step.has_error(); };
  const auto steps = job.status.steps().begin();
  const bool nothing_left = std::all_of(steps + group.first, steps + group.end(), failed);
  if (nothing_left) {
    group.claim_bytes = 0;
    group.changes_history = false;
  }
  if (!group.claim || !group.claim->sent) return DropClaim(group);
  if (nothing_left) sender_.AskToStop(job.status.id(), group.sequence);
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
  // An output takes its bytes out of the claim. An input whose space a batch uses again adds its
  // own.
  for (Matrix* matrix : std::exchange(job.lasting, {})) {
    matrix->memory.admitted = !matrix->memory.admitted;
    job.admitted_bytes += matrix->memory.admitted ? -matrix->bytes : matrix->bytes;
  }
  return true;
}

absl::StatusOr<bool> Scheduler::TryClaim(Job& job) {
  StepGroup& group = job.groups[job.sent];
  ASSIGN_OR_RETURN(const bool prepared, store_.PrepareGroup(job, group));
  if (!prepared) {
    DropClaim(group);
    return false;
  }
  if (!group.claim) {
    if (std::ranges::any_of(group.inputs, &Matrix::awaits_its_step)) return false;
    group.claim = residency_.Ask(group.inputs, group.claim_bytes);
  }
  RETURN_IF_ERROR(group.claim->error);
  return group.claim->pool != nullptr;
}

void Scheduler::DropClaim(StepGroup& group) {
  if (!group.claim) return;
  for (Matrix* matrix : group.claim->matrices) matrix->memory.running -= group.claim->sent ? 1 : 0;
  residency_.Drop(*std::exchange(group.claim, nullptr));
}

void Scheduler::SendGroup(const std::shared_ptr<Job>& job) {
  if (job->status.state() == v1::JOB_STATE_QUEUED) {
    job->status.set_state(v1::JOB_STATE_RUNNING);
    ++totals_.jobs_started;
    totals_.queued_seconds += job->age();
  }
  jobs_.queue().EndTurn(*job);
  StepGroup& group = job->groups[job->sent++];
  for (const GroupOutput& output : group.outputs) {
    if (!output.matrix->failed()) residency_.AddOutput(*group.claim, *output.matrix);
  }
  group.claim->sent = true;
  for (Matrix* matrix : group.claim->matrices) ++matrix->memory.running;
  // `on_answer` keeps the job alive for the others.
  const auto on_rank_answer = [job = job.get(), first = group.first](
                                  int rank, const internal::GroupDone& done) {
    if (!job->status.done()) job->timeline.Add(first, rank, done, job->age());
  };
  const auto on_progress = [job = job.get()](const internal::Heartbeat& beat) {
    if (job->status.done()) return;
    const StepGroup& running = job->groups[job->answered];
    job->NoteProgress(beat.progress() * running.share / running.command.steps_size());
    job->status.set_stage(beat.stage());
  };
  const auto on_start = [&status = job->status] {
    if (!status.done() && !status.has_start_time()) *status.mutable_start_time() = TimestampIn();
  };
  const auto rank_local = [](const internal::StepCommand& step) {
    return step.plan().rank_local();
  };
  group.sequence =
      sender_.Send(group.command,
                   group.outputs.empty() && std::ranges::all_of(group.command.steps(), rank_local),
                   {job->status.id(),
                    [this, job](internal::GroupDone answer) { OnAnswer(*job, std::move(answer)); },
                    on_rank_answer, on_progress, on_start});
}

void Scheduler::OnAnswer(Job& job, internal::GroupDone answer) {
  StepGroup& group = job.groups[job.answered];
  job.status.clear_stage();
  if (sender_.pool() && !answer.steps(0).has_error() &&
      !job.status.steps(group.first).has_error()) {
    store_.OnStepRan(job, group, answer.steps(0));
  }
  const auto outcome_of = [&](int step) {
    internal::StepDone& done = *answer.mutable_steps(step - group.first);
    const absl::Status outcome =
        done.has_error() ? ToStatus(done.error()) : RecordStep(step, done, job);
    if (absl::IsCancelled(outcome) && Clock::now() >= job.deadline) return Overdue(job);
    return InStep(group, step, outcome);
  };
  if (!job.status.done() && job.is_batch()) {
    FailSome(job, group, outcome_of);
  } else if (!job.status.done()) {
    absl::Status outcome = FirstError(group.inputs);
    if (outcome.ok()) outcome = outcome_of(group.first);
    if (!outcome.ok()) Finish(job, outcome);
  }
  if (!job.status.done()) OnGroupRan(job, group);
  EndGroup(group);
  ++job.answered;
  FinishIfComplete(job);
  ReleaseIfIdle(job);
}

void Scheduler::OnGroupRan(Job& job, StepGroup& group) {
  for (int step = group.first; step < group.end(); ++step) {
    const v1::StepStatus& status = job.status.steps(step);
    if (status.has_error()) continue;
    ++totals_.steps;
    totals_.step_seconds += status.report().seconds();
    totals_.flops += status.plan().flops();
    totals_.bytes_moved += status.report().bytes_moved();
  }
  job.finished_share += group.share;
  job.NoteProgress(0);
  job.pool_losses = 0;
  store_.OnGroupRan(job, group);
  for (const auto& [step, index, output] : group.outputs) {
    if (output->failed()) continue;
    if (output->storage.saving_for == 0) catalogue_.MarkReady(*output);
    v1::Matrix& description = *job.status.mutable_steps(step)->mutable_outputs(index);
    if (description.id() != 0) description = Describe(*output);
  }
  if (job.is_batch()) job.done.notify_all();
}

void Scheduler::OnSaved(uint64_t job_id, const Matrix& output, const absl::Status& outcome) {
  const std::shared_ptr<Job> job = jobs_.FindUnfinished(output.owner, job_id);
  if (!job) return;
  for (v1::StepStatus& step : *job->status.mutable_steps()) {
    for (v1::Matrix& description : *step.mutable_outputs()) {
      if (description.id() != output.id) continue;
      description = Describe(output);
      if (job->is_batch() && !outcome.ok()) *step.mutable_error() = ToJobError(outcome);
    }
  }
  --job->saving;
  outcome.ok() || job->is_batch() ? FinishIfComplete(*job) : Finish(*job, outcome);
}

void Scheduler::OnPoolLost(const std::string& cause) {
  sender_.set_pool(nullptr);
  Rewind(cause);
  sender_.AnswerAll();
  catalogue_.LoseAll(cause);
  for (const auto& [id, job] : std::map(jobs_.unfinished())) {
    absl::Status error;
    for (const StepGroup& group : job->groups) error.Update(FirstError(group.inputs));
    if (!error.ok() && !job->is_batch()) Finish(*job, error);
  }
}

void Scheduler::Rewind(const std::string& cause) {
  sender_.TakeBack([&](uint64_t job_id) { return jobs_.unfinished().contains(job_id); });
  for (const auto& [id, job] : std::map(jobs_.unfinished())) {
    for (StepGroup& group : job->groups | std::views::drop(job->answered)) DropClaim(group);
    job->status.clear_stage();
    const bool had_started = job->started();
    const bool was_running = std::exchange(job->sent, job->answered) > job->answered;
    if (was_running) ++job->pool_losses;
    if (!job->started()) job->status.set_state(v1::JOB_STATE_QUEUED);
    if (was_running && !job->interruption.ok()) {
      Finish(*job, job->interruption);
    } else if (had_started && !store_.durable()) {
      Finish(*job, InNextStep(*job, absl::UnavailableError(absl::StrCat(
                                        "the pool was lost (", cause,
                                        "); its matrices are gone and it is restarting"))));
    } else if (job->pool_losses >= kMaxPoolLosses) {
      const absl::Status error = absl::InternalError(
          absl::StrCat("the pool was lost ", std::exchange(job->pool_losses, 0),
                       " times while it ran this step (", cause, "), so it is not tried again"));
      StepGroup& group = job->groups[job->answered];
      const auto blame = [&](int step) { return InStep(group, step, error); };
      job->is_batch() ? FailSome(*job, group, blame) : Finish(*job, blame(group.first));
    }
    if (job->status.state() == v1::JOB_STATE_QUEUED) job->status.clear_start_time();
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
    if (!IsAwaited(*job)) Cancel(owner, job->status.id(), " because its session ended");
  }
}

void Scheduler::DropUnwanted(const std::string& owner, uint64_t session_id, uint64_t fetching_job) {
  constexpr std::string_view kReason = " because nothing wanted its results";
  const JobQueue::Lane jobs = jobs_.queue().lane(owner, session_id);
  WantedWork work(jobs, fetching_job);
  // Nothing is cancelled until all has been judged, because that changes the pins.
  std::vector<uint64_t> unwanted_jobs;
  for (const std::shared_ptr<Job>& job : jobs | std::views::reverse) {
    if (!job->is_batch()) {
      if (!work.AnyStepOf(*job)) unwanted_jobs.push_back(job->status.id());
      continue;
    }
    for (int index = static_cast<int>(job->groups.size()) - 1; index >= job->answered; --index) {
      StepGroup& group = job->groups[index];
      const std::vector<bool> wanted = work.StepsOf(group, *job);
      FailSome(*job, group, [&](int step) {
        if (wanted[step - group.first]) return absl::OkStatus();
        return InStep(group, step, absl::CancelledError(absl::StrCat("it was dropped", kReason)));
      });
    }
  }
  for (const uint64_t id : unwanted_jobs) Cancel(owner, id, kReason);
}

void Scheduler::FailAll(const absl::Status& error) {
  for (const auto& [id, job] : std::map(jobs_.unfinished())) Finish(*job, error);
}

void Scheduler::Interrupt(Job& job, const absl::Status& error) {
  if (job.sent == std::ssize(job.groups) && job.groups.back().changes_history) {
    job.interruption.Update(error);
    return sender_.AskToStop(job.status.id());
  }
  Finish(job, error);
}

void Scheduler::FinishIfComplete(Job& job) {
  if (job.status.done() || job.answered < std::ssize(job.groups) || job.saving > 0) return;
  absl::Status outcome;
  for (const v1::StepStatus& step : job.status.steps()) {
    if (step.has_error() && step.has_plan()) outcome.Update(ToStatus(step.error()));
  }
  Finish(job, outcome);
}

void Scheduler::Finish(Job& job, const absl::Status& outcome) {
  job.status.set_done(true);
  job.status.clear_stage();
  job.status.set_state(StateAfter(outcome));
  *job.status.mutable_end_time() = TimestampIn();
  if (outcome.ok()) {
    job.status.set_progress(1);
    ++totals_.jobs_succeeded;
  } else {
    ++(absl::IsCancelled(outcome) ? totals_.jobs_cancelled : totals_.jobs_failed);
    *job.status.mutable_error() = ToJobError(outcome);
    const absl::Status error = job.OutputError();
    for (int index = job.answered; index < std::ssize(job.groups); ++index) {
      StepGroup& group = job.groups[index];
      for (const GroupOutput& output : group.outputs) catalogue_.MarkFailed(*output.matrix, error);
      for (int step = group.first; step < group.end(); ++step) {
        v1::StepStatus& status = *job.status.mutable_steps(step);
        if (job.is_batch() && !status.has_error()) *status.mutable_error() = ToJobError(error);
        for (v1::Matrix& output : *status.mutable_outputs()) {
          if (output.id() != 0) output.set_state(v1::MATRIX_STATE_FAILED);
        }
      }
      if (index >= job.sent) EndGroup(group);
    }
    sender_.AskToStop(job.status.id());
  }
  ReleaseIfIdle(job);
  LogEnded(job);
  job.done.notify_all();
  deadlines_.erase({job.deadline, job.status.id()});
  jobs_.Retire(job);
}

void Scheduler::EndGroup(StepGroup& group) {
  DropClaim(group);
  store_.OnGroupEnded(group);
  for (Matrix* input : std::exchange(group.inputs, {})) catalogue_.Unpin(*input);
  for (Matrix* input : std::exchange(group.idle_inputs, {})) catalogue_.Unpin(*input);
  for (const GroupOutput& output : std::exchange(group.outputs, {}))
    catalogue_.Unpin(*output.matrix);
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
