// Takes up where the last gateway left off.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "core/wire.h"
#include "server/store/matrix_file.h"
#include "server/store/store.h"

namespace tilewise::server {

absl::StatusOr<std::vector<SessionRecord>> Store::Load() {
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
  for (auto& [matrix, has_name] : contents.matrices) catalogue.Restore(std::move(matrix), has_name);
  for (const SessionHold& hold : contents.holds) catalogue.Restore(hold);
  for (Recipe& recipe : contents.recipes) RETURN_IF_ERROR(lineage_.Add(std::move(recipe)).status());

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
  RETURN_IF_ERROR(ReconcileFiles());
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

// A gateway may have died between a change of the catalogue and that of the files.
absl::Status Store::ReconcileFiles() {
  ASSIGN_OR_RETURN(const std::set<uint64_t> files, folder_.ListMatrixFiles());
  ASSIGN_OR_RETURN(std::set<uint64_t> name_files, folder_.ListNameFiles());
  for (const uint64_t id : files) {
    if (Matrix* const matrix = parts_.catalogue.Record(id)) {
      matrix->has_file = true;
    } else {
      unwanted_files_.push_back(id);
    }
  }
  for (auto& [id, matrix] : parts_.catalogue.records()) {
    if (!NeedsNameFile(matrix)) continue;
    matrix.has_name_file = name_files.erase(id) > 0;
    if (!matrix.has_name_file) stale_name_files_.insert(id);
  }
  for (const uint64_t id : name_files) folder_.RemoveNameFile(id);
  return absl::OkStatus();
}

}  // namespace tilewise::server
