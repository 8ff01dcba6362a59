#include "server/store/durable_store.h"

#include <algorithm>
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "core/plan/step_traits.h"
#include "core/status_macros.h"
#include "server/store/replayer.h"
#include "server/store/resume.h"
#include "server/transfer/transfer.h"

namespace tilewise::server {
namespace {

// Past this, results are saved so that the files of deleted matrices can go.
constexpr int64_t kMaxDeletedBytes = int64_t{1} << 30;
constexpr size_t kSavesPerTidy = 64;
// The search for those results may read every recipe, so it gets one part in this many of the time.
constexpr int kSearchPauseFactor = 100;
// The factors that a loop makes and drops are not worth saving.
constexpr auto kLastingResultAge = std::chrono::seconds(5);

// Weighing a recipe's ancestry can take longer than its steps did, so only one small recipe in 16
// is weighed. The golden ratio spreads those evenly over any sessions that take turns.
bool IsWorthWeighing(const Recipe& recipe) {
  return recipe.microseconds > 5000 || recipe.steps.size() > 4096 ||
         (recipe.id * 0x9E3779B97F4A7C15) >> 60 == 0;
}

}  // namespace

absl::StatusOr<std::vector<SessionRecord>> DurableStore::Load() {
  Catalogue& catalogue = parts_.catalogue;
  RETURN_IF_ERROR(folder_.Prepare());
  Tables contents = InspectCatalogue(folder_);
  if (absl::IsDataLoss(contents.damage)) {
    return absl::DataLossError(
        absl::StrCat(contents.damage.message(),
                     ". Nothing was removed. Put the file back, or run `tilewise recover ",
                     folder_.path(), "` to recover what the files still hold"));
  }
  RETURN_IF_ERROR(contents.damage);
  ASSIGN_OR_RETURN(journal_, Journal::Open(folder_, contents, catalogue, lineage_));
  catalogue.TrackChanges();
  RETURN_IF_ERROR(Resume(contents, parts_, lineage_, saver_, folder_.matrices()));
  RETURN_IF_ERROR(ReconcileFiles());
  return std::move(contents.sessions);
}

// A gateway may have died between a change of the catalogue and that of the files.
absl::Status DurableStore::ReconcileFiles() {
  ASSIGN_OR_RETURN(const std::set<uint64_t> files, folder_.ListMatrixFiles());
  ASSIGN_OR_RETURN(std::set<uint64_t> name_files, folder_.ListNameFiles());
  for (const uint64_t id : files) {
    if (Matrix* const matrix = parts_.catalogue.Record(id)) {
      if (!matrix->has_file()) matrix->storage.file = FileState::kPartial;
    } else {
      unwanted_files_.push_back(id);
    }
  }
  for (auto& [id, matrix] : parts_.catalogue.records()) {
    if (!NeedsNameFile(matrix)) continue;
    matrix.storage.has_name_file = name_files.erase(id) > 0;
    if (!matrix.storage.has_name_file) stale_name_files_.insert(id);
  }
  for (const uint64_t id : name_files) folder_.RemoveNameFile(id);
  return absl::OkStatus();
}

void DurableStore::Record() {
  must_record_ = false;
  // Dropping a record may drop its recipe, and so the records that only the recipe held.
  for (std::vector<Matrix> erased; !(erased = parts_.catalogue.TakeErased()).empty();) {
    for (Matrix& matrix : erased) {
      lineage_.Detach(matrix);
      journal_->NoteMatrix(matrix.id);
      DropNameFile(matrix);
      if (matrix.has_file()) unwanted_files_.push_back(matrix.id);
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
    if (matrix->listed() || !matrix->saved()) continue;
    const int64_t bytes = matrix->spec.shape.elements() * SizeOf(matrix->spec.type);
    if (deleted_files_.emplace(id, bytes).second) deleted_bytes_ += bytes;
  }
  for (const uint64_t id : lineage_.TakeSiblingsOfSaved()) {
    Matrix* const sibling = parts_.catalogue.Record(id);
    if (sibling && sibling->storage.recipe != 0 && sibling->storage.queued_saves == 0)
      saver_.Queue(*sibling);
  }
  for (const uint64_t id : lineage_.TakeChanged()) journal_->NoteRecipe(id);
  for (const uint64_t id : parts_.catalogue.TakeChangedHolds()) journal_->NoteHold(id);
  const absl::Status before = std::exchange(record_error_, journal_->Write());
  if (before.ok() && !record_error_.ok()) LogDiskTrouble(record_error_);
  // A name file comes after its row and goes before it, so that one without a row shows a loss.
  if (!record_error_.ok()) return;
  for (const uint64_t id : std::exchange(stale_name_files_, {})) {
    Matrix& matrix = *parts_.catalogue.Record(id);
    matrix.storage.has_name_file |= folder_.WriteNameFile(matrix).ok();
  }
}

bool DurableStore::NeedsNameFile(const Matrix& matrix) const {
  return matrix.saved() && !matrix.scratch && parts_.catalogue.HasName(matrix);
}

void DurableStore::DropNameFile(Matrix& matrix) {
  stale_name_files_.erase(matrix.id);
  if (std::exchange(matrix.storage.has_name_file, false)) folder_.RemoveNameFile(matrix.id);
}

void DurableStore::SaveAmbiguousResults(Clock::time_point made_before) {
  for (; !new_results_.empty() && new_results_.front().first < made_before;
       new_results_.pop_front()) {
    Matrix* const result = parts_.catalogue.Record(new_results_.front().second);
    if (result && result->listed() && lineage_.RestsOnAmbiguousStep(*result)) saver_.Queue(*result);
  }
}

void DurableStore::SaveKeepersOfDeletedFiles() {
  const Clock::time_point start = Clock::now();
  if (start < next_search_) return;
  for (Matrix* result : lineage_.KeepersOfDeletedFiles(kSavesPerTidy)) saver_.Queue(*result);
  next_search_ = start + kSearchPauseFactor * (Clock::now() - start);
}

absl::Status DurableStore::Sync(Lock& lock) {
  lock.unlock();
  absl::Status status = journal_->Sync();
  lock.lock();
  return status;
}

bool DurableStore::SaveBeforeStop() {
  SaveAmbiguousResults(/*made_before=*/kNever);
  return saver_.queue().empty();
}

void DurableStore::Tidy() {
  {
    const Lock lock(parts_.sync.mutex);
    if (deleted_bytes_ > kMaxDeletedBytes && saver_.queue().empty()) SaveKeepersOfDeletedFiles();
    SaveAmbiguousResults(Clock::now() - kLastingResultAge);
  }
  RemoveUnwantedFiles();
  journal_->Checkpoint();
}

void DurableStore::Stop() {
  saver_.Stop();
  if (!journal_) return;
  RemoveUnwantedFiles();
  journal_->Sync().IgnoreError();
}

void DurableStore::RemoveUnwantedFiles() {
  Lock lock(parts_.sync.mutex);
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
  for (const uint64_t id : files) std::remove(MatrixFile::PathOf(folder_.matrices(), id).c_str());
}

std::unique_ptr<MatrixFile> DurableStore::StartFile(Matrix& matrix, bool scratch) {
  matrix.scratch = scratch;
  if (scratch && matrix.on_ranks()) return nullptr;
  matrix.storage.file = FileState::kPartial;
  return std::make_unique<MatrixFile>(folder_.matrices(), matrix.id, matrix.spec,
                                      /*write_back=*/!scratch && !matrix.naming.name.empty());
}

absl::Status DurableStore::SaveForName(Lock& lock, Matrix& matrix, Waiter wait) {
  // The pairs of a scratch history were never kept, so it stays scratch.
  if (matrix.is_history() && matrix.scratch) return absl::OkStatus();
  parts_.catalogue.Changed(matrix);  // so that a full disk shows before the name moves
  parts_.sync.settle();
  RETURN_IF_ERROR(record_error_);
  if (matrix.saved()) {
    RETURN_IF_ERROR(mover_.Sync(lock, matrix));
  } else if (matrix.computed() || (matrix.upload && matrix.upload->sealed())) {
    const auto turn = saver_.Queue(matrix, /*synced=*/true);
    RETURN_IF_ERROR(wait([&] { return turn->outcome.has_value(); }));
    RETURN_IF_ERROR(*turn->outcome);
  }
  matrix.scratch = false;
  return absl::OkStatus();
}

void DurableStore::OnSubmitted(const std::shared_ptr<Job>& job, bool scratch) {
  for (StepGroup& group : job->groups) {
    Recipe recipe{.job_id = job->status.id(), .position = group.first};
    for (const internal::StepCommand& command : group.command.steps()) {
      if (PlanHasChoices(command.step(), command.plan())) {
        recipe.AddStep(StepToStore(command.step(), command.plan()));
      } else {
        recipe.AddStep(command.step());
      }
    }
    const bool from_scratch = std::ranges::any_of(group.inputs, &Matrix::scratch);
    for (const auto& [step, index, output] : group.outputs) {
      recipe.outputs.push_back({step - group.first, index, output->id});
      output->scratch = scratch || (output->naming.name.empty() && from_scratch);
      v1::Matrix& description = *job->status.mutable_steps(step)->mutable_outputs(index);
      if (description.id() != 0) description.set_scratch(output->scratch);
    }
    group.command.mutable_steps(0)->set_fingerprint(!scratch && !from_scratch && recipe.ambiguous);
    recipe.inputs = group.inputs;
    group.recipe = lineage_.Add(std::move(recipe)).id;
  }
  journal_->NoteJob(job->status.id(), job);
}

absl::StatusOr<bool> DurableStore::PrepareGroup(const Job& job, StepGroup& group) {
  if (!group.planned) {
    const Recipe& recipe = *lineage_.Find(group.recipe);
    ASSIGN_OR_RETURN(group.command, lineage_.Replan(recipe, parts_.sender.pool()->shape()));
    group.planned = true;
    group.command.set_data_folder(job.owner);
    const auto output_at = [&](int step, int index) {
      return group.command.mutable_steps(step - group.first)->mutable_outputs(index);
    };
    const auto will_be_made = [&](int step) {
      return step >= group.first && step < group.end() && !job.status.steps(step).has_error();
    };
    for (const auto& [step, index, output] : group.outputs) {
      if (will_be_made(step)) output_at(step, index)->set_id(output->id);
    }
    for (const JobResult& result : job.results) {
      if (will_be_made(result.step)) output_at(result.step, result.output)->set_return_inline(true);
    }
    group.command.set_inline_order(v1::ELEMENT_ORDER_ROW_MAJOR);
    group.claim_bytes = ClaimOf(group.command);
  }
  const Matrix* const history = DurableHistory(group.inputs);
  return history != nullptr && group.changes_history ? PreparePush(group, *history) : true;
}

// A history is rebuilt from the step that made it and its last pushes. So a push waits until its
// pair is in files, and until every result of the history's present state has been saved.
absl::StatusOr<bool> DurableStore::PreparePush(const StepGroup& push, const Matrix& history) {
  const auto [pair, first_time] = pair_saves_.try_emplace(push.recipe);
  for (Matrix* input : push.inputs) {
    if (first_time && input != &history) {
      pair->second.push_back(saver_.Queue(*input, Saver::NeedsSync(history)));
    }
  }
  for (const std::shared_ptr<const Saver::Turn>& turn : pair->second) {
    if (!turn->outcome) return false;
    RETURN_IF_ERROR(*turn->outcome);
  }
  return history.memory.running == 0 && std::ranges::none_of(saver_.queue(), [&](const auto& turn) {
           const Recipe* const recipe = lineage_.Find(turn->matrix->storage.recipe);
           return turn->matrix == &history ||
                  (recipe && DurableHistory(recipe->inputs) == &history);
         });
}

void DurableStore::OnStepRan(Job& job, const StepGroup& group, const internal::StepDone& answer) {
  Recipe& recipe = *lineage_.Find(group.recipe);
  recipe.fingerprints = FingerprintsOf(answer);
  Matrix* const history = DurableHistory(group.inputs);
  if (history == nullptr || !group.changes_history) return;
  must_record_ = true;
  lineage_.KeepPush(*history, recipe, answer.pair_accepted());
  saver_.QueueForJob(*history, job);
}

void DurableStore::NoteUnfinished(const Job& job) {
  journal_->NoteJob(job.status.id(), parts_.jobs.FindUnfinished(job.owner, job.status.id()));
}

void DurableStore::OnStepsFailed(const Job& job, StepGroup& group) {
  must_record_ = true;
  lineage_.Prune(*lineage_.Find(group.recipe), group.command, group.inputs);
  NoteUnfinished(job);
}

void DurableStore::OnGroupRan(Job& job, const StepGroup& group) {
  Recipe& recipe = *lineage_.Find(group.recipe);
  double seconds = 0;
  for (int step = group.first; step < group.end(); ++step)
    seconds += job.status.steps(step).report().seconds();
  recipe.microseconds = static_cast<int64_t>(seconds * 1e6);
  const bool replayable = std::ranges::none_of(group.inputs, &Matrix::scratch);
  const bool repeatable = replayable && !recipe.ReadsWhatMayChange();
  const bool is_short = job.is_batch() && group.command.steps(0).untimed();
  const bool weighed = !group.outputs.empty() && (!is_short || IsWorthWeighing(recipe));
  const bool costly = repeatable && weighed && lineage_.IsCostly(recipe);
  must_record_ |= !is_short || job.deadline != kNever;
  // A job that will go on from here after a restart keeps its start time.
  const bool first_of_several = group.first == 0 && job.groups.size() > 1;
  if (first_of_several || !job.fetched.elements.empty()) NoteUnfinished(job);
  for (const auto& [step, index, output] : group.outputs) {
    if (output->scratch || output->failed()) continue;
    if (replayable) lineage_.Attach(*output, recipe);
    if (!repeatable || !output->naming.name.empty()) {
      saver_.QueueForJob(*output, job);
    } else if (costly) {
      saver_.Queue(*output);
    } else {
      new_results_.emplace_back(Clock::now(), output->id);
    }
  }
}

void DurableStore::OnGroupEnded(StepGroup& group) {
  pair_saves_.erase(group.recipe);
  if (group.recipe != 0) lineage_.Dequeue(*lineage_.Find(std::exchange(group.recipe, 0)));
}

void DurableStore::OnFinished(const std::shared_ptr<Job>& job) {
  must_record_ |= !job->is_batch() || job->status.has_error();
  journal_->NoteJob(job->status.id(), job);
}

absl::Status DurableStore::Recompute(Lock& lock, const std::vector<Matrix*>& matrices,
                                     const std::shared_ptr<Pool>& pool) {
  return Replayer(parts_, lineage_, lock, pool).Recompute(matrices);
}

}  // namespace tilewise::server
