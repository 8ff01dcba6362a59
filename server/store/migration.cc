#include "server/store/migration.h"

#include <algorithm>

namespace tilewise::server {
namespace {

// Spells out what the step's absent fields meant when it was stored, so that it gives the same
// result when it runs again.
void StateOldDefaults(v1::Step& step, ScalarType type) {
  const auto state_triangle = [](v1::Triangular& a) { a.set_lower(a.lower()); };
  if (step.has_triangular_solve()) state_triangle(*step.mutable_triangular_solve()->mutable_a());
  if (step.has_triangular_multiply()) {
    state_triangle(*step.mutable_triangular_multiply()->mutable_a());
  }
  if (step.has_cholesky()) step.mutable_cholesky()->set_triangle(v1::HERMITIAN_PART_LOWER);
  if (step.solve().positive_definite())
    step.mutable_solve()->set_triangle(v1::HERMITIAN_PART_LOWER);
  if (step.has_solve() && !step.solve().has_rcond()) step.mutable_solve()->set_rcond(Epsilon(type));
  if (step.multiply().has_c()) step.mutable_multiply()->mutable_beta();
  if (step.has_combine() && !step.combine().has_b()) step.mutable_combine()->clear_beta();
}

// Format 1 failed a matrix for good once its file could not be read.
void TryFileAgain(Matrix& matrix) {
  const std::string complaint = "the stored file of matrix " + std::to_string(matrix.id) + " ";
  if (!matrix.error.message().starts_with(complaint)) return;
  matrix.error = absl::OkStatus();
  matrix.state = v1::MATRIX_STATE_READY;
  matrix.saved = true;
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
        tables.matrices, recipe.outputs.empty() ? 0 : recipe.outputs[0], {}, id_of);
    // Without its record, the output is not wanted, and any type will do.
    StateOldDefaults(recipe.step, output == tables.matrices.end() ? ScalarType::kFloat64
                                                                  : output->matrix.spec.type);
  }
  for (StoredMatrix& stored : tables.matrices) TryFileAgain(stored.matrix);
  for (const std::shared_ptr<Job>& job : tables.jobs) {
    job->request.has_effects = std::ranges::any_of(job->status.steps(), HasEffects);
  }
}

}  // namespace tilewise::server
