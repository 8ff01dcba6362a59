#include "server/store/migration.h"

#include <algorithm>

#include "core/plan/step_traits.h"

namespace tilewise::server {
namespace {

// Format 1 failed a matrix for good once its file could not be read.
void TryFileAgain(Matrix& matrix) {
  const std::string complaint = "the stored file of matrix " + std::to_string(matrix.id) + " ";
  if (!matrix.error.message().starts_with(complaint)) return;
  matrix.error = absl::OkStatus();
  matrix.state = v1::MATRIX_STATE_READY;
  matrix.storage.file = FileState::kComplete;
}

bool HasEffects(const v1::StepStatus& step) {
  const auto named = [](const v1::Matrix& output) { return !output.name().empty(); };
  return step.outputs().empty() || std::ranges::any_of(step.outputs(), named);
}

}  // namespace

void MigrateFromFormat1(Tables& tables) {
  for (Recipe& recipe : tables.recipes) {
    const auto id_of = [](const StoredMatrix& stored) { return stored.matrix.id; };
    const auto output = std::ranges::lower_bound(
        tables.matrices,
        recipe.outputs.empty() || recipe.outputs[0].index > 0 ? 0 : recipe.outputs[0].id, {},
        id_of);
    std::vector<v1::Step> steps = recipe.ParseSteps();
    // Without its record, the output is not wanted, and any type will do.
    StateDefaultsOfFormat1(steps.front(), output == tables.matrices.end()
                                              ? ScalarType::kFloat64
                                              : output->matrix.spec.type);
    recipe.SetSteps(steps);
  }
  for (StoredMatrix& stored : tables.matrices) TryFileAgain(stored.matrix);
  for (const std::shared_ptr<Job>& job : tables.jobs) {
    job->request.has_effects = std::ranges::any_of(job->status.steps(), HasEffects);
  }
}

}  // namespace tilewise::server
