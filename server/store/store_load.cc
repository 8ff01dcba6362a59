// Takes up where the last gateway left off.
#include <algorithm>
#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "core/wire.h"
#include "server/store/matrix_file.h"
#include "server/store/store.h"

namespace tilewise::server {

namespace fs = std::filesystem;

absl::StatusOr<std::vector<SessionRecord>> Store::Load() {
  Catalogue& catalogue = parts_.catalogue;
  const std::string database = folder_ + "/catalogue.db";
  std::error_code error;
  fs::create_directory(matrix_folder_, error);
  if (!error) fs::permissions(matrix_folder_, fs::perms::owner_all, error);
  if (error) return absl::ErrnoToStatus(error.value(), matrix_folder_);
  // A new catalogue would disown the files, and they would be removed.
  if (const auto size = fs::file_size(database, error);
      (error || size == 0) && !fs::is_empty(matrix_folder_, error)) {
    return absl::DataLossError("it has matrix files, but catalogue.db is missing or empty");
  }
  ASSIGN_OR_RETURN(journal_, Journal::Open(database, catalogue, lineage_));
  RETURN_IF_ERROR(SyncPath(folder_));
  catalogue.TrackChanges();
  ASSIGN_OR_RETURN(Journal::Contents contents, journal_->Load());

  std::vector<Matrix*> loaded;
  for (auto& [id, matrix] : catalogue.records()) {
    loaded.push_back(&matrix);
    if (Recipe* const recipe = lineage_.Find(std::exchange(matrix.recipe, 0))) {
      lineage_.Attach(matrix, *recipe);
    }
  }
  RETURN_IF_ERROR(ResumeJobs(contents.jobs));
  for (Matrix* matrix : loaded) {
    if (matrix->state == v1::MATRIX_STATE_UPLOADING && matrix->has_file) ReopenUpload(*matrix);
    if (!matrix->listed && matrix->saved) catalogue.Changed(*matrix);
    if (matrix->saving_for == 0) continue;
    if (const auto job = parts_.scheduler.FindUnfinished(matrix->owner, matrix->saving_for))
      ++job->saving;
    QueueSave(*matrix, /*synced=*/false);
  }
  catalogue.LoseAll("the service was restarted");
  for (const std::shared_ptr<Job>& job : contents.jobs) {
    if (job->status.done()) continue;
    if (job->ends_with_call)
      parts_.scheduler.Cancel(job->owner, job->status.id(), " because its call ended");
    parts_.scheduler.FinishIfComplete(*job);
  }
  for (Matrix* matrix : loaded) catalogue.Unpin(*matrix);
  RemoveStrayFiles();
  return std::move(contents.sessions);
}

absl::Status Store::ResumeJobs(const std::vector<std::shared_ptr<Job>>& jobs) {
  std::map<uint64_t, Job*> unfinished;
  for (const std::shared_ptr<Job>& job : jobs) {
    if (!job->status.done()) {
      unfinished[job->status.id()] = job.get();
      job->steps.resize(job->status.steps_size());
      for (JobStep& step : job->steps) step.share = 1.0 / job->status.steps_size();
      job->sent = job->answered = job->status.steps_size();
    }
    parts_.scheduler.Resume(job);
    if (job->status.done()) Remember(*job);
  }

  std::vector<Recipe*> abandoned;
  for (auto& [id, recipe] : lineage_.recipes()) {
    if (!recipe.queued) continue;
    Job* const job = unfinished[recipe.job_id];
    if (!job || recipe.position < 0 || recipe.position >= std::ssize(job->steps)) {
      abandoned.push_back(&recipe);  // it was on the ranks when its job ended
      continue;
    }
    job->sent = job->answered = std::min(job->answered, recipe.position);
    JobStep& step = job->steps[recipe.position];
    step.recipe = id;
    step.inputs = recipe.inputs;
    for (Matrix* input : step.inputs) ++input->pins;
    for (const uint64_t output_id : recipe.outputs) {
      Matrix* const output = step.outputs.emplace_back(parts_.catalogue.Record(output_id));
      if (output != nullptr) ++output->pins;
    }
  }
  for (Recipe* recipe : abandoned) lineage_.Dequeue(*recipe);

  for (const std::shared_ptr<Job>& job : jobs) {
    for (int index = 0; index < std::ssize(job->steps); ++index) {
      if (index >= job->answered && job->steps[index].recipe == 0) {
        return absl::DataLossError(
            absl::StrCat("step ", index, " of job ", job->status.id(), " is missing"));
      }
      if (index >= job->answered) continue;
      job->finished_share += job->steps[index].share;
      for (v1::Matrix& output : *job->status.mutable_steps(index)->mutable_outputs()) {
        if (const Matrix* made = parts_.catalogue.Record(output.id())) output = Describe(*made);
      }
    }
  }
  return absl::OkStatus();
}

void Store::ReopenUpload(Matrix& matrix) {
  matrix.upload = std::make_shared<Upload>(
      matrix.spec.shape, std::make_unique<MatrixFile>(matrix_folder_, matrix.id, matrix.spec));
  Upload& upload = *matrix.upload;
  const absl::Status status = upload.file()->Reopen([&](const SharedTile& tile) -> absl::Status {
    RETURN_IF_ERROR(CheckTile(tile, matrix.spec.type, matrix.spec.shape));
    RETURN_IF_ERROR(upload.BeginTile(FromProto(tile.rect())));
    upload.EndTile(FromProto(tile.rect()), absl::OkStatus());
    return absl::OkStatus();
  });
  if (!status.ok()) parts_.catalogue.MarkFailed(matrix, status);
}

void Store::RemoveStrayFiles() {
  std::error_code error;
  for (fs::directory_iterator entry(matrix_folder_, error), end; entry != end;
       entry.increment(error)) {
    uint64_t id = 0;
    if (entry->path().extension() != ".tiles" ||
        !absl::SimpleAtoi(entry->path().stem().string(), &id)) {
      continue;
    }
    if (Matrix* const matrix = parts_.catalogue.Record(id)) {
      matrix->has_file = true;
    } else {
      unwanted_files_.push_back(id);
    }
  }
}

}  // namespace tilewise::server
