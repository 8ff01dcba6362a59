#include "server/store/resume.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "core/wire.h"
#include "server/transfer/transfer.h"

namespace tilewise::server {
namespace {

StepGroup GroupOf(const Recipe& recipe, Catalogue& catalogue) {
  StepGroup group{.first = recipe.position,
                  .planned = false,
                  .inputs = recipe.inputs,
                  .changes_history = recipe.version_before_change.has_value(),
                  .recipe = recipe.id};
  for (v1::Step& step : recipe.ParseSteps())
    *group.command.add_steps()->mutable_step() = std::move(step);
  for (Matrix* input : group.inputs) ++input->pins;
  for (const auto& [step, index, id] : recipe.outputs) {
    Matrix* const output = catalogue.Record(id);
    if (output == nullptr) continue;
    ++output->pins;
    group.outputs.push_back({group.first + step, index, output});
  }
  return group;
}

// `job.groups` are those that have yet to run. One more then stands for all that have run.
absl::Status ResumeJob(Job& job, Catalogue& catalogue) {
  const int steps = job.status.steps_size();
  const int finished = job.groups.empty() ? steps : job.groups.front().first;
  int next = finished;
  for (StepGroup& group : job.groups) {
    if (group.first != next) break;
    group.share = static_cast<double>(group.command.steps_size()) / steps;
    next = group.end();
  }
  if (next != steps) {
    return absl::DataLossError(
        absl::StrCat("step ", next, " of job ", job.status.id(), " is missing"));
  }
  if (job.fetched.step >= 0) job.results = {InlineSource(job.status, job.fetched)};
  if (finished == 0) {
    job.status.set_state(v1::JOB_STATE_QUEUED);
    job.status.clear_start_time();
    return absl::OkStatus();
  }
  job.groups.emplace(job.groups.begin());
  job.sent = job.answered = 1;
  job.finished_share = static_cast<double>(finished) / steps;
  for (int step = 0; step < finished; ++step) {
    for (v1::Matrix& output : *job.status.mutable_steps(step)->mutable_outputs()) {
      if (const Matrix* made = catalogue.Record(output.id())) output = Describe(*made);
    }
  }
  return absl::OkStatus();
}

absl::Status ResumeJobs(const std::vector<std::shared_ptr<Job>>& jobs, const GatewayParts& parts,
                        Lineage& lineage) {
  std::map<uint64_t, Job*> unfinished;
  for (const std::shared_ptr<Job>& job : jobs) {
    if (!job->status.done()) unfinished[job->status.id()] = job.get();
  }
  std::vector<Recipe*> abandoned;
  for (auto& [id, recipe] : lineage.recipes()) {
    if (!recipe.queued) continue;
    if (const auto job = unfinished.find(recipe.job_id); job != unfinished.end()) {
      job->second->groups.push_back(GroupOf(recipe, parts.catalogue));
    } else {
      abandoned.push_back(&recipe);  // it was on the ranks when its job ended
    }
  }
  for (Recipe* recipe : abandoned) lineage.Dequeue(*recipe);
  for (const std::shared_ptr<Job>& job : jobs) {
    if (!job->status.done()) RETURN_IF_ERROR(ResumeJob(*job, parts.catalogue));
    parts.scheduler.Resume(job);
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
  for (Recipe& recipe : tables.recipes) RETURN_IF_ERROR(lineage.Restore(std::move(recipe)));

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
    if (job->mode == JobMode::kRun)
      parts.scheduler.Cancel(job->owner, job->status.id(), " because its call ended");
    parts.scheduler.FinishIfComplete(*job);
  }
  for (Matrix* matrix : loaded) catalogue.Unpin(*matrix);
  return absl::OkStatus();
}

}  // namespace tilewise::server
