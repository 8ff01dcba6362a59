#include "server/store/store.h"

#include <algorithm>
#include <cstdio>

#include "core/plan/plan.h"
#include "core/status_macros.h"
#include "server/log.h"
#include "server/store/matrix_file.h"

namespace tilewise::server {
namespace {

// Such a result is cheaper to make again than to save.
bool NeedsNoInput(const v1::Step& step) { return step.has_fill() || step.has_random(); }

// Past this, results are saved so that the files of deleted matrices can go.
constexpr int64_t kMaxDeletedBytes = int64_t{1} << 30;
constexpr size_t kSavesPerTidy = 64;
// The search for those results may read every recipe, so it gets one part in this many of the time.
constexpr int kSearchPauseFactor = 100;
// The factors that a loop makes and drops are not worth saving.
constexpr auto kLastingResultAge = std::chrono::seconds(5);

void LogDiskTrouble(const absl::Status& error) {
  LogLater({Level::kError, "disk", std::string(error.message())});
}

}  // namespace

Store::Store(GatewayParts parts, const std::string& folder)
    : parts_(std::move(parts)), folder_(folder) {}

void Store::Stop() {
  if (!saver_.joinable()) return;
  {
    const Lock lock(parts_.mutex);
    stopping_ = true;
  }
  save_queued_.notify_all();
  parts_.changed.notify_all();
  saver_.join();
  residency_.Stop();
  if (!journal_) return;
  Tidy();
  journal_->Sync().IgnoreError();
}

void Store::Record() {
  // Dropping a record may drop its recipe, and so the records that only the recipe held.
  for (std::vector<Matrix> erased; !(erased = parts_.catalogue.TakeErased()).empty();) {
    for (Matrix& matrix : erased) {
      residency_.Forget(matrix);
      lineage_.Detach(matrix);
      journal_->NoteMatrix(matrix.id);
      DropNameFile(matrix);
      if (matrix.has_file) unwanted_files_.push_back(matrix.id);
      if (const auto file = deleted_files_.extract(matrix.id)) deleted_bytes_ -= file.mapped();
    }
  }
  for (const uint64_t id : parts_.catalogue.TakeChanged()) {
    journal_->NoteMatrix(id);
    Matrix* const matrix = parts_.catalogue.Record(id);
    if (matrix == nullptr) continue;
    if (NeedsNameFile(*matrix)) {
      stale_name_files_.insert(id);
    } else {
      DropNameFile(*matrix);
    }
    if (matrix->listed || !matrix->saved) continue;
    const int64_t bytes = matrix->spec.shape.elements() * SizeOf(matrix->spec.type);
    if (deleted_files_.emplace(id, bytes).second) deleted_bytes_ += bytes;
  }
  for (const uint64_t id : lineage_.TakeSiblingsOfSaved()) {
    Matrix* const sibling = parts_.catalogue.Record(id);
    if (sibling && sibling->recipe != 0 && sibling->queued_saves == 0) QueueSave(*sibling, false);
  }
  for (const uint64_t id : lineage_.TakeChanged()) journal_->NoteRecipe(id);
  for (const uint64_t id : parts_.catalogue.TakeChangedHolds()) journal_->NoteHold(id);
  const absl::Status before = std::exchange(record_error_, journal_->Write());
  if (before.ok() && !record_error_.ok()) LogDiskTrouble(record_error_);
  // A name file comes after its row and goes before it, so that one without a row shows a loss.
  if (!record_error_.ok()) return;
  for (const uint64_t id : std::exchange(stale_name_files_, {})) {
    Matrix& matrix = *parts_.catalogue.Record(id);
    matrix.has_name_file |= folder_.WriteNameFile(matrix).ok();
  }
}

bool Store::NeedsNameFile(const Matrix& matrix) const {
  return matrix.saved && !matrix.scratch && parts_.catalogue.HasName(matrix);
}

void Store::DropNameFile(Matrix& matrix) {
  stale_name_files_.erase(matrix.id);
  if (std::exchange(matrix.has_name_file, false)) folder_.RemoveNameFile(matrix.id);
}

void Store::SaveAmbiguousResults(Clock::time_point made_before) {
  for (; !new_results_.empty() && new_results_.front().first < made_before;
       new_results_.pop_front()) {
    Matrix* const result = parts_.catalogue.Record(new_results_.front().second);
    if (result && result->listed && lineage_.RestsOnAmbiguousStep(*result))
      QueueSave(*result, false);
  }
}

void Store::SaveKeepersOfDeletedFiles() {
  const Clock::time_point start = Clock::now();
  if (start < next_search_) return;
  for (Matrix* result : lineage_.KeepersOfDeletedFiles(kSavesPerTidy)) QueueSave(*result, false);
  next_search_ = start + kSearchPauseFactor * (Clock::now() - start);
}

void Store::Tidy() {
  Lock lock(parts_.mutex);
  if (deleted_bytes_ > kMaxDeletedBytes && saves_.empty() && !stopping_)
    SaveKeepersOfDeletedFiles();
  if (!stopping_) SaveAmbiguousResults(Clock::now() - kLastingResultAge);
  std::vector<uint64_t> files;
  for (const uint64_t id : std::exchange(unwanted_files_, {})) {
    // Until its successor is recorded, a restart would give the name back to a replaced matrix.
    const bool needed = !record_error_.ok() && journal_->HasStaleName(id);
    (needed ? unwanted_files_ : files).push_back(id);
  }
  lock.unlock();
  // After a power cut, the catalogue must not name a file that is gone. If the disk is too full to
  // record a deletion, though, the file has to go first.
  if (!files.empty()) journal_->Sync().IgnoreError();
  for (const uint64_t id : files) std::remove(MatrixFile::PathOf(matrix_folder_, id).c_str());
  journal_->Checkpoint();
}

absl::Status Store::CheckJob(const JobPlan& plan) {
  if (!record_error_.ok()) Record();  // the disk may have room again
  RETURN_IF_ERROR(record_error_);
  for (int index = 0; const PlannedStep& step : plan.steps) {
    RETURN_IF_ERROR(Prefixed(StepPrefix(index++, step.plan.operation()),
                             residency_.Check(step.input_bytes + ClaimOf(step.plan), "it")));
  }
  return absl::OkStatus();
}

void Store::OnSubmitted(const std::shared_ptr<Job>& job, bool scratch) {
  job->awaited.clear();  // each step waits for its own inputs
  for (int position = 0; JobStep& step : job->steps) {
    Recipe recipe{.job_id = job->status.id(), .position = position, .step = step.command.step()};
    const bool from_scratch = std::ranges::any_of(step.inputs, &Matrix::scratch);
    for (int i = 0; Matrix* output : step.outputs) {
      v1::Matrix& description = *job->status.mutable_steps(position)->mutable_outputs(i++);
      recipe.outputs.push_back(output ? output->id : 0);
      if (output == nullptr) continue;
      output->scratch = scratch || (output->naming.name.empty() && from_scratch);
      if (description.id() != 0) description.set_scratch(output->scratch);
    }
    step.command.set_fingerprint(!scratch && !from_scratch && IsAmbiguous(recipe.step));
    step.recipe = (*lineage_.Add(std::move(recipe)))->id;
    ++position;
  }
  journal_->NoteJob(job->status.id(), job);
}

absl::StatusOr<bool> Store::Admit(const Job& job, JobStep& step) {
  if (!step.command.has_plan()) {  // its job comes from an earlier gateway
    const Recipe& recipe = *lineage_.Find(step.recipe);
    ASSIGN_OR_RETURN(step.command, lineage_.Replan(recipe, parts_.scheduler.pool()->shape()));
    step.command.set_data_folder(job.owner);
    for (int i = 0; i < step.command.outputs_size(); ++i) {
      step.command.mutable_outputs(i)->set_id(recipe.outputs[i]);
    }
  }
  ASSIGN_OR_RETURN(const bool prepared, PreparePush(step));
  if (!prepared) {
    Withdraw(step);
    return false;
  }
  if (!step.claim) {
    const auto is_coming = [](const Matrix* input) {
      return !input->on_ranks && !input->computed();
    };
    if (std::ranges::any_of(step.inputs, is_coming)) return false;
    step.claim = residency_.Ask(step.inputs, ClaimOf(step.command.plan()));
  }
  RETURN_IF_ERROR(step.claim->error);
  if (!step.claim->pool) return false;
  for (Matrix* output : step.outputs) {
    if (output != nullptr) residency_.AddOutput(*step.claim, *output);
  }
  step.claim->sent = true;
  for (Matrix* input : step.inputs) ++input->running;
  return true;
}

void Store::Withdraw(JobStep& step) {
  if (!step.claim) return;
  for (Matrix* input : step.inputs) input->running -= step.claim->sent ? 1 : 0;
  residency_.Drop(*std::exchange(step.claim, nullptr));
}

void Store::OnStepRan(Job& job, const JobStep& step, const internal::StepDone& answer) {
  Recipe& recipe = *lineage_.Find(step.recipe);
  recipe.fingerprints = FingerprintsOf(answer);
  Matrix* const history = DurableHistory(step.inputs);
  if (history == nullptr || !step.command.step().has_lbfgs_push()) return;
  lineage_.KeepPush(*history, recipe, answer.pair_accepted());
  SaveForJob(*history, job);
}

void Store::OnStepSucceeded(Job& job, int index) {
  const JobStep& step = job.steps[index];
  Recipe& recipe = *lineage_.Find(step.recipe);
  recipe.microseconds = static_cast<int64_t>(job.status.steps(index).report().seconds() * 1e6);
  const bool replayable = std::ranges::none_of(step.inputs, &Matrix::scratch);
  // Any other step without operands reads something outside the service. That may change, as a
  // history does.
  const bool self_contained = NeedsNoInput(recipe.step) || !MutableOperands(recipe.step).empty();
  const bool repeatable = replayable && self_contained && !DurableHistory(step.inputs);
  const bool costly = repeatable && lineage_.IsCostly(recipe);
  for (Matrix* output : step.outputs) {
    if (output == nullptr) continue;
    if (!output->scratch && replayable) lineage_.Attach(*output, recipe);
    if (!output->scratch && (!repeatable || !output->naming.name.empty())) {
      SaveForJob(*output, job);
      continue;
    }
    parts_.catalogue.MarkReady(*output);
    if (output->scratch) continue;
    if (costly) QueueSave(*output, /*synced=*/false);
    new_results_.emplace_back(Clock::now(), output->id);
  }
}

void Store::OnStepEnded(JobStep& step) {
  Withdraw(step);
  pair_saves_.erase(step.recipe);
  if (step.recipe != 0) lineage_.Dequeue(*lineage_.Find(std::exchange(step.recipe, 0)));
}

void Store::OnFinished(const std::shared_ptr<Job>& job) {
  journal_->NoteJob(job->status.id(), job);
}

std::shared_ptr<const Store::Saving> Store::QueueSave(Matrix& matrix, bool synced) {
  ++matrix.pins;
  ++matrix.queued_saves;
  matrix.wants_sync |= synced;
  save_queued_.notify_one();
  return saves_.emplace_back(std::make_shared<Saving>(&matrix));
}

void Store::SaveForJob(Matrix& matrix, Job& job) {
  matrix.saving_for = job.status.id();
  ++job.saving;
  parts_.catalogue.Changed(matrix);
  QueueSave(matrix, /*synced=*/false);
}

void Store::SaveInTurn() {
  Lock lock(parts_.mutex);
  while (true) {
    save_queued_.wait(lock, [&] { return stopping_ || !saves_.empty(); });
    if (stopping_) return;
    Saving& saving = *saves_.front();
    Matrix& matrix = *saving.matrix;
    const bool wanted = matrix.listed || matrix.recipe_holds > 0 || matrix.pins > 1;
    absl::Status outcome = wanted ? Save(lock, matrix) : absl::OkStatus();
    if (stopping_) return;  // the next gateway takes it up
    // No client hears of a save in the background.
    const bool failed = absl::IsResourceExhausted(outcome);
    if (!std::exchange(last_save_failed_, failed) && failed) LogDiskTrouble(outcome);
    if (matrix.saving_for != 0) FinishSaving(lock, matrix, outcome);
    saving.outcome = std::move(outcome);
    saves_.pop_front();
    --matrix.queued_saves;
    parts_.catalogue.Unpin(matrix);
    parts_.settle();
  }
}

absl::Status Store::Save(Lock& lock, Matrix& matrix) {
  if (matrix.spec.history_slots > 0) {  // its steps stand in for a file
    return NeedsSync(matrix) ? SyncPairs(lock, matrix) : absl::OkStatus();
  }
  while (!matrix.saved && !stopping_) {
    RETURN_IF_ERROR(matrix.error);
    const std::shared_ptr<Claim> claim = residency_.Ask({&matrix}, 0);
    parts_.changed.wait(lock, [&] { return stopping_ || claim->answered(); });
    absl::Status status = claim->error;
    if (claim->pool) status = residency_.Save(lock, matrix, claim->pool, NeedsSync(matrix));
    residency_.Drop(*claim);
    if (!absl::IsUnavailable(status)) RETURN_IF_ERROR(status);
  }
  return NeedsSync(matrix) && !stopping_ ? SyncFile(lock, matrix) : absl::OkStatus();
}

absl::Status Store::SyncFile(Lock& lock, Matrix& matrix) {
  if (matrix.synced) return absl::OkStatus();
  const MatrixFile file(matrix_folder_, matrix.id, matrix.spec);
  lock.unlock();
  absl::Status status = file.Sync();
  lock.lock();
  matrix.synced = status.ok();
  return status;
}

void Store::FinishSaving(Lock& lock, Matrix& matrix, absl::Status outcome) {
  const uint64_t job_id = std::exchange(matrix.saving_for, 0);
  outcome.Update(matrix.error);
  parts_.catalogue.Changed(matrix);
  if (outcome.ok()) {
    if (matrix.state != v1::MATRIX_STATE_READY) parts_.catalogue.MarkReady(matrix);
  } else {
    parts_.catalogue.MarkFailed(matrix, outcome);
    // Other results may rest on it, but a file or a history that it came from may change from now
    // on.
    const Recipe* const recipe = lineage_.Find(matrix.recipe);
    if (recipe && !NeedsNoInput(recipe->step) &&
        (recipe->inputs.empty() || DurableHistory(recipe->inputs))) {
      lineage_.Detach(matrix);
    }
  }
  if (outcome.ok() && !matrix.naming.name.empty()) {
    parts_.settle();
    outcome = record_error_;
    lock.unlock();
    outcome.Update(journal_->Sync());
    lock.lock();
  }
  parts_.scheduler.OnSaved(job_id, matrix, outcome);
}

}  // namespace tilewise::server
