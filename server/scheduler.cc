#include "server/scheduler.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "server/job_log.h"

namespace tilewise::server {
namespace {

// With one step running and one waiting on the ranks, they do not idle for a round trip.
constexpr size_t kMaxSentSteps = 2;
constexpr int64_t kBytesPerQueuedStep = 2 << 10;
// Requests this small never wait for other sessions' large ones.
constexpr int64_t kSmallRequestBytes = 16 << 10;
constexpr size_t kMaxIdsPerFree = 1 << 16;

absl::Status FirstError(const std::vector<Matrix*>& matrices) {
  const auto failed = std::ranges::find_if(matrices, &Matrix::failed);
  return failed == matrices.end() ? absl::OkStatus() : (*failed)->error;
}

std::string PrefixOf(const Job& job, int step) {
  return StepPrefix(step, job.status.steps(step).plan().operation());
}

v1::JobState StateAfter(const absl::Status& outcome) {
  if (outcome.ok()) return v1::JOB_STATE_SUCCEEDED;
  return absl::IsCancelled(outcome) ? v1::JOB_STATE_CANCELLED : v1::JOB_STATE_FAILED;
}

absl::Status Overdue(const Job& job) {
  return absl::DeadlineExceededError(
      absl::StrCat("job ", job.status.id(), " did not end within its timeout"));
}

// A push changes its history, so its outcome cannot be discarded as other steps' can.
bool IsPush(const Job& job, int step) {
  return job.status.steps(step).plan().operation() == "lbfgs_push";
}

// Whether the next step is a push, and what it rests on may yet fail.
bool PushMustWait(const Job& job) {
  const auto pending = [](const Matrix* input) { return input->state == v1::MATRIX_STATE_PENDING; };
  return IsPush(job, job.sent) &&
         (job.answered < job.sent || std::ranges::any_of(job.steps[job.sent].inputs, pending));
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
                                                       JobPlan plan, v1::ElementOrder result_order,
                                                       Clock::time_point deadline) {
  if (queue_.jobs(user.name) >= kMaxUnfinishedJobsPerUser) {
    return absl::ResourceExhaustedError(absl::StrCat("the queue is at its limit of ",
                                                     kMaxUnfinishedJobsPerUser,
                                                     " unfinished jobs for one user"));
  }
  RETURN_IF_ERROR(catalogue_.CheckQuota(user, plan.kept_outputs, plan.serial_peak, "the job"));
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
  if (!job->status.done()) return Enqueue(job);
  histories_[job->owner].AddRequest(job->status.request_id(), job->status.id());
  histories_[job->owner].Add(job->status);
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

void Scheduler::Interrupt(Job& job, const absl::Status& error) {
  if (job.sent == std::ssize(job.steps) && IsPush(job, job.sent - 1)) return AskToStop(job);
  Finish(job, error);
}

void Scheduler::AskToStop(const Job& job) {
  for (const SentStep& step : sent_) {
    if (step.job.get() != &job || !pool_) continue;
    internal::ControlResponse message;
    message.mutable_cancel_step()->set_sequence(step.sequence);
    pool_->Send(std::move(message), step.ranks);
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

void Scheduler::Pump() {
  while (!deadlines_.empty() && deadlines_.begin()->first <= Clock::now()) {
    const std::shared_ptr<Job> job = unfinished_.at(deadlines_.begin()->second);
    deadlines_.erase(deadlines_.begin());
    Interrupt(*job, Overdue(*job));
  }
  if (!pool_) return;
  const auto advance = [this](const std::shared_ptr<Job>& job) { return Advance(job); };
  do {
    SendFrees();
  } while (sent_.size() < kMaxSentSteps && queue_.Offer(advance));
}

bool Scheduler::Advance(const std::shared_ptr<Job>& job) {
  std::vector<Matrix*>& awaited = job->awaited;
  while (!awaited.empty() && awaited.back()->on_ranks) awaited.pop_back();
  absl::Status error = FirstError(job->steps[job->sent].inputs);
  if (!awaited.empty()) error.Update(awaited.back()->error);
  if (!error.ok()) {
    Finish(*job, error);
    return true;
  }
  if (PushMustWait(*job)) return false;
  if (keeper_) {
    // A step that may have ended a pool runs alone, so that no other is blamed with it.
    const auto is_suspect = [](const auto& some) { return some && some->pool_losses > 0; };
    if (busy() && (is_suspect(job) || is_suspect(sent_.front().job))) awaiting_idle_ = true;
    awaiting_idle_ &= busy();
    if (awaiting_idle_) return false;
    const absl::StatusOr<bool> admitted = keeper_->Admit(*job, job->steps[job->sent]);
    if (!admitted.ok()) {
      Finish(*job, Prefixed(PrefixOf(*job, job->sent), admitted.status()));
      return true;
    }
    if (!*admitted) return false;
    if (job->status.state() == v1::JOB_STATE_QUEUED) MarkRunning(*job);
  } else if (job->started() ? job->serial && job->answered < job->sent : !TryStart(*job)) {
    return false;
  }
  queue_.EndTurn(*job);
  SendStep(job);
  return true;
}

bool Scheduler::TryStart(Job& job) {
  // A job that held memory while it waited for another could keep that one from starting.
  if (!job.awaited.empty() || !admission_.TryStart(job.ticket)) return false;
  for (Matrix* output : std::exchange(job.lasting, {})) {
    output->reserved = true;
    job.claimed_bytes -= output->bytes;
  }
  MarkRunning(job);
  return true;
}

void Scheduler::MarkRunning(Job& job) {
  job.status.set_state(v1::JOB_STATE_RUNNING);
  ++totals_.jobs_started;
  totals_.queued_seconds += job.age();
}

void Scheduler::SendStep(const std::shared_ptr<Job>& job) {
  JobStep& step = job->steps[job->sent++];
  bool alone = step.command.plan().rank_local();
  for (Matrix* output : step.outputs) {
    if (output == nullptr) continue;
    output->on_ranks = true;
    alone = false;
  }
  sent_.push_back({next_sequence_++, job, alone ? 1 : pool_->size()});
  step.command.set_sequence(sent_.back().sequence);
  internal::ControlResponse message;
  *message.mutable_run_step() = keeper_ ? step.command : std::exchange(step.command, {});
  pool_->Send(std::move(message), sent_.back().ranks);
}

void Scheduler::RunAside(internal::RunStep command, std::function<void(const absl::Status&)> done) {
  sent_.push_back({.sequence = next_sequence_++, .ranks = pool_->size(), .done = std::move(done)});
  command.set_sequence(sent_.back().sequence);
  internal::ControlResponse message;
  *message.mutable_run_step() = std::move(command);
  pool_->Send(std::move(message), pool_->size());
}

void Scheduler::SendFrees() {
  const std::vector<uint64_t> ids = catalogue_.TakeFreed();
  for (size_t first = 0; first < ids.size(); first += kMaxIdsPerFree) {
    internal::ControlResponse message;
    message.mutable_free()->mutable_ids()->Add(
        ids.data() + first, ids.data() + std::min(ids.size(), first + kMaxIdsPerFree));
    pool_->Send(std::move(message), pool_->size());
  }
}

void Scheduler::OnStepDone(int rank, internal::StepDone done) {
  const auto step = std::ranges::find(sent_, done.sequence(), &SentStep::sequence);
  if (step == sent_.end()) return;
  ++step->answers;
  if (step->job && !step->job->status.done()) {
    Job& job = *step->job;
    const auto earlier = std::ranges::count(sent_.begin(), step, step->job, &SentStep::job);
    job.timeline.Add(job.answered + static_cast<int>(earlier), rank, done, job.age());
  }
  MergeAnswer(std::move(done), step->merged);
  while (!sent_.empty() && sent_.front().answers >= sent_.front().ranks) RetireOldestStep();
}

void Scheduler::RetireOldestStep() {
  SentStep sent = std::move(sent_.front());
  sent_.pop_front();
  if (!sent.job) return sent.done(ToStatus(sent.merged.error()));
  Job& job = *sent.job;
  const int index = job.answered;
  JobStep& step = job.steps[index];
  if (keeper_ && pool_ && sent.merged.error().code() == 0) {
    keeper_->OnStepRan(job, step, sent.merged);
  }
  if (!job.status.done()) {
    absl::Status outcome = FirstError(step.inputs);
    if (outcome.ok()) {
      outcome = sent.merged.error().code() != 0 ? ToStatus(sent.merged.error())
                                                : RecordStep(index, std::move(sent.merged), job);
      if (!outcome.ok()) outcome = Prefixed(PrefixOf(job, index), outcome);
      if (absl::IsCancelled(outcome) && Clock::now() >= job.deadline) outcome = Overdue(job);
    }
    if (outcome.ok()) {
      const v1::StepStatus& status = job.status.steps(index);
      ++totals_.steps;
      totals_.step_seconds += status.report().seconds();
      totals_.flops += status.plan().flops();
      totals_.bytes_moved += status.report().bytes_moved();
      job.pool_losses = 0;
      if (keeper_) keeper_->OnStepSucceeded(job, index);
      for (int i = 0; i < std::ssize(step.outputs); ++i) {
        if (step.outputs[i] == nullptr) continue;
        if (!keeper_) catalogue_.MarkReady(*step.outputs[i]);
        v1::Matrix& description = *job.status.mutable_steps(index)->mutable_outputs(i);
        if (description.id() != 0) description = server::Describe(*step.outputs[i]);
      }
    }
    if (!outcome.ok()) Finish(job, outcome);
  }
  Unpin(step);
  ++job.answered;
  FinishIfComplete(job);
  ReleaseIfIdle(job);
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

void Scheduler::OnProgress(uint64_t sequence, double progress) {
  if (sent_.empty() || sent_.front().sequence != sequence || !sent_.front().job) return;
  Job& job = *sent_.front().job;
  if (job.status.done()) return;
  const double share = job.finished_share + progress * job.steps[job.answered].share;
  job.status.set_progress(std::min(1.0, std::max(job.status.progress(), share)));
}

void Scheduler::OnPoolLost(const std::string& cause) {
  pool_.reset();
  const absl::Status lost = absl::UnavailableError(
      absl::StrCat("the pool was lost (", cause, "); its matrices are gone and it is restarting"));
  if (keeper_) Rewind(cause);
  for (const auto& [id, job] : std::map(unfinished_)) {
    if (job->started() && !keeper_) Finish(*job, Prefixed(PrefixOf(*job, job->answered), lost));
  }
  while (!sent_.empty()) RetireOldestStep();
  catalogue_.LoseAll(cause);
  for (const auto& [id, job] : std::map(unfinished_)) {
    absl::Status error;
    for (const JobStep& step : job->steps) error.Update(FirstError(step.inputs));
    if (!error.ok()) Finish(*job, error);
  }
}

void Scheduler::Rewind(const std::string& cause) {
  std::erase_if(sent_, [](const SentStep& step) { return step.job && !step.job->status.done(); });
  for (const auto& [id, job] : std::map(unfinished_)) {
    for (JobStep& step : job->steps | std::views::drop(job->answered)) keeper_->Withdraw(step);
    if (std::exchange(job->sent, job->answered) == job->answered) continue;
    if (!job->started()) job->status.set_state(v1::JOB_STATE_QUEUED);
    if (++job->pool_losses < kMaxPoolLosses) continue;
    Finish(*job, absl::InternalError(absl::StrCat(
                     PrefixOf(*job, job->answered), "the pool was lost ", job->pool_losses,
                     " times while it ran this step (", cause, "), so it is not tried again")));
  }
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
  histories_[job.owner].Add(job.status, std::move(job.timeline));
  LogEnded(job);
  if (keeper_) keeper_->OnFinished(unfinished_.at(job.status.id()));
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

std::shared_ptr<Job> Scheduler::FindUnfinished(const std::string& owner, uint64_t id) const {
  const auto found = unfinished_.find(id);
  return found == unfinished_.end() || found->second->owner != owner ? nullptr : found->second;
}

const JobHistory& Scheduler::history(const std::string& owner) const {
  static const JobHistory& none = *new JobHistory;
  const auto found = histories_.find(owner);
  return found == histories_.end() ? none : found->second;
}

int64_t Scheduler::queued() const {
  return std::ranges::count_if(unfinished_, [](const auto& job) { return !job.second->started(); });
}

v1::Job Scheduler::Describe(const Job& job) const {
  v1::Job status = job.status;
  if (status.state() == v1::JOB_STATE_QUEUED) status.set_queue_position(queue_.Position(job));
  return status;
}

absl::StatusOr<v1::Trace> Scheduler::Trace(const std::string& owner, uint64_t id) const {
  if (const auto job = FindUnfinished(owner, id)) return job->timeline.Describe(job->status);
  ASSIGN_OR_RETURN(const v1::Job job, Describe(owner, id));
  return history(owner).timeline(id).Describe(job);
}

absl::StatusOr<v1::Job> Scheduler::Describe(const std::string& owner, uint64_t id) const {
  if (const std::shared_ptr<Job> job = FindUnfinished(owner, id)) return Describe(*job);
  if (std::optional<v1::Job> job = history(owner).Find(id)) return *std::move(job);
  return absl::NotFoundError(absl::StrCat("there is no job ", id,
                                          "; the service remembers the last ", JobHistory::kMaxJobs,
                                          " that ended"));
}

v1::ListJobsResponse Scheduler::List(const std::string& owner, Page page) const {
  v1::ListJobsResponse response;
  for (uint64_t last = page.after;;) {
    std::optional<uint64_t> next = history(owner).After(last);
    if (const auto id = queue_.After(owner, last)) next = std::min(*id, next.value_or(*id));
    if (!next) break;
    if (response.jobs_size() == page.size) {
      response.set_next_page_token(absl::StrCat(last));
      break;
    }
    last = *next;
    v1::Job job = *Describe(owner, last);
    job.clear_steps();
    response.add_jobs()->CopyFrom(job);  // a move would keep the cleared steps' memory
  }
  return response;
}

}  // namespace tilewise::server
