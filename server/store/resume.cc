#include "server/store/resume.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/plan/step_traits.h"
#include "core/status_macros.h"
#include "core/wire.h"
#include "server/transfer/transfer.h"

namespace tilewise::server {
namespace {

absl::Status ResumeJobs(const std::vector<std::shared_ptr<Job>>& jobs, const GatewayParts& parts,
                        Lineage& lineage) {
  std::map<uint64_t, Job*> unfinished;
  for (const std::shared_ptr<Job>& job : jobs) {
    if (!job->status.done()) {
      unfinished[job->status.id()] = job.get();
      job->steps.resize(job->status.steps_size());
      for (JobStep& step : job->steps) step.share = 1.0 / job->status.steps_size();
      job->sent = job->answered = job->status.steps_size();
    }
    parts.scheduler.Resume(job);
  }

  std::vector<Recipe*> abandoned;
  for (auto& [id, recipe] : lineage.recipes()) {
    if (!recipe.queued) continue;
    Job* const job = unfinished[recipe.job_id];
    if (!job || recipe.position < 0 || recipe.position >= std::ssize(job->steps)) {
      abandoned.push_back(&recipe);  // it was on the ranks when its job ended
      continue;
    }
    job->sent = job->answered = std::min(job->answered, recipe.position);
    JobStep& step = job->steps[recipe.position];
    step.recipe = id;
    step.changes_history = VersionBeforeChange(recipe.step).has_value();
    step.inputs = recipe.inputs;
    for (Matrix* input : step.inputs) ++input->pins;
    for (const uint64_t output_id : recipe.outputs) {
      Matrix* const output = step.outputs.emplace_back(parts.catalogue.Record(output_id));
      if (output != nullptr) ++output->pins;
    }
  }
  for (Recipe* recipe : abandoned) lineage.Dequeue(*recipe);

  for (const std::shared_ptr<Job>& job : jobs) {
    for (int index = 0; index < std::ssize(job->steps); ++index) {
      if (index >= job->answered && job->steps[index].recipe == 0) {
        return absl::DataLossError(
            absl::StrCat("step ", index, " of job ", job->status.id(), " is missing"));
      }
      if (index >= job->answered) continue;
      job->finished_share += job->steps[index].share;
      for (v1::Matrix& output : *job->status.mutable_steps(index)->mutable_outputs()) {
        if (const Matrix* made = parts.catalogue.Record(output.id())) output = Describe(*made);
      }
    }
  }
  return absl::OkStatus();
}

void ReopenUpload(Matrix& matrix, const std::string& folder, Catalogue& catalogue) {
  matrix.upload = std::make_shared<Upload>(
      matrix.spec.shape, std::make_unique<MatrixFile>(folder, matrix.id, matrix.spec));
  Upload& upload = *matrix.upload;
  const absl::Status status = upload.file()->Reopen([&](const SharedTile& tile) -> absl::Status {
    RETURN_IF_ERROR(CheckTile(tile, matrix.spec.type, matrix.spec.shape));
    RETURN_IF_ERROR(upload.BeginTile(FromProto(tile.rect())));
    upload.EndTile(FromProto(tile.rect()), absl::OkStatus());
    return absl::OkStatus();
  });
  if (!status.ok()) catalogue.MarkFailed(matrix, status);
}

}  // namespace

absl::Status Resume(Tables& tables, const GatewayParts& parts, Lineage& lineage, Saver& saver,
                    const std::string& matrix_folder) {
  Catalogue& catalogue = parts.catalogue;
  for (auto& [matrix, has_name] : tables.matrices) catalogue.Restore(std::move(matrix), has_name);
  for (const SessionHold& hold : tables.holds) catalogue.Restore(hold);
  for (Recipe& recipe : tables.recipes) RETURN_IF_ERROR(lineage.Add(std::move(recipe)).status());

  std::vector<Matrix*> loaded;
  for (auto& [id, matrix] : catalogue.records()) {
    loaded.push_back(&matrix);
    if (Recipe* const recipe = lineage.Find(std::exchange(matrix.storage.recipe, 0))) {
      lineage.Attach(matrix, *recipe);
    }
  }
  RETURN_IF_ERROR(ResumeJobs(tables.jobs, parts, lineage));
  for (Matrix* matrix : loaded) {
    if (matrix->state == v1::MATRIX_STATE_UPLOADING && matrix->has_file())
      ReopenUpload(*matrix, matrix_folder, catalogue);
    if (!matrix->listed() && matrix->saved()) catalogue.Changed(*matrix);
    if (matrix->storage.saving_for == 0) continue;
    if (const auto job = parts.jobs.FindUnfinished(matrix->owner, matrix->storage.saving_for))
      ++job->saving;
    saver.Queue(*matrix);
  }
  catalogue.LoseAll("the service was restarted");
  for (const std::shared_ptr<Job>& job : tables.jobs) {
    if (job->status.done()) continue;
    if (job->ends_with_call)
      parts.scheduler.Cancel(job->owner, job->status.id(), " because its call ended");
    parts.scheduler.FinishIfComplete(*job);
  }
  for (Matrix* matrix : loaded) catalogue.Unpin(*matrix);
  return absl::OkStatus();
}

}  // namespace tilewise::server
