// Sends steps to the ranks, takes their answers, and takes them back from a lost pool.
#include <algorithm>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "server/scheduler.h"

namespace tilewise::server {
namespace {

// With one step running and one waiting on the ranks, they do not idle for a round trip.
constexpr size_t kMaxSentSteps = 2;
constexpr size_t kMaxIdsPerFree = 1 << 16;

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

}  // namespace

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

void Scheduler::RunAside(internal::RunStep command, std::function<void(internal::StepDone)> done) {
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
  if (!sent.job) return sent.done(std::move(sent.merged));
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

}  // namespace tilewise::server
