#include "server/store/replayer.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "core/status_macros.h"

namespace tilewise::server {
namespace {

// What clients have seen, or saved, came from the step's first run. So a later run may stand in for
// it only where it agrees.
absl::Status CheckSameResult(const Recipe& recipe, const std::vector<Fingerprint>& now,
                             const Matrix& output) {
  if (recipe.fingerprints.empty()) return absl::OkStatus();
  const int index = std::ranges::find(recipe.outputs, output.id, &RecipeOutput::id)->index;
  if (recipe.fingerprints[index].Matches(now[index])) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat(
      "the factors of job ", recipe.job_id,
      " are not unique, and this pool finds others than the one that was lost, which would not fit "
      "the results so far; factor the matrix again, or start the service as it was"));
}

}  // namespace

absl::Status Replayer::Recompute(const std::vector<Matrix*>& matrices) {
  // Each recipe's inputs stay pinned until it has run, so none runs twice.
  std::map<uint64_t, Claim> needed;
  const absl::Cleanup unpin = [&] {
    for (auto& [id, inputs] : needed) residency_.Drop(inputs);
  };
  for (std::vector<Matrix*> left = matrices; !left.empty();) {
    const Matrix& matrix = *left.back();
    left.pop_back();
    if (matrix.on_ranks() || matrix.saved() || needed.contains(matrix.storage.recipe)) continue;
    if (matrix.storage.recipe == 0) return Lost(matrix);
    const std::vector<Matrix*>& inputs = lineage_.Find(matrix.storage.recipe)->inputs;
    needed[matrix.storage.recipe] = Residency::Pin(inputs);
    left.insert(left.end(), inputs.begin(), inputs.end());
  }
  for (auto& [id, inputs] : needed) {
    if (Recipe* const recipe = lineage_.Find(id)) RETURN_IF_ERROR(Replay(*recipe));
    residency_.Drop(inputs);
  }
  return absl::OkStatus();
}

absl::Status Replayer::Replay(Recipe& recipe) {
  if (recipe.pool_losses >= kMaxPoolLosses) {
    return absl::DataLossError(absl::StrCat("a result of job ", recipe.job_id,
                                            " cannot be restored: the pool was lost ",
                                            recipe.pool_losses, " times while computing it again"));
  }
  ASSIGN_OR_RETURN(internal::GroupCommand command, lineage_.Replan(recipe, pool_->shape()));
  std::vector<Matrix*> outputs;
  for (const auto& [step, index, id] : recipe.outputs) {
    Matrix* const output = catalogue_.Record(id);
    if (output == nullptr || output->storage.recipe != recipe.id || output->on_ranks()) continue;
    command.mutable_steps(step)->mutable_outputs(index)->set_id(id);
    outputs.push_back(output);
  }
  Claim made = Residency::Pin(outputs);
  Claim claim = Residency::Pin(recipe.inputs, ClaimOf(command));
  ++recipe.users;
  const absl::Cleanup drop = [&] {
    residency_.Drop(claim);
    residency_.Drop(made);
    --recipe.users;
    lineage_.DropIfUnused(recipe);
  };
  RETURN_IF_ERROR(residency_.Fill(lock_, claim));
  const absl::StatusOr<internal::GroupDone> answer = residency_.Run(lock_, command);
  recipe.pool_losses = residency_.CheckPool(pool_).ok() ? 0 : recipe.pool_losses + 1;
  // The steps before one that failed have left their outputs, which evicting them frees.
  for (Matrix* output : outputs) {
    if (answer.ok() || recipe.step_count == 1 || recipe.pool_losses > 0) break;
    residency_.AddOutput(claim, *output);
    catalogue_.Evict(*output);
  }
  RETURN_IF_ERROR(
      Prefixed(absl::StrCat("restoring a result of job ", recipe.job_id, ": "), answer.status()));
  const std::vector<Fingerprint> fingerprints = FingerprintsOf(answer->steps(0));
  if (recipe.fingerprints.empty() && !fingerprints.empty()) {  // state format 1 had none
    recipe.fingerprints = fingerprints;
    lineage_.Changed(recipe);
  }
  absl::Status status;
  for (Matrix* output : outputs) {
    status.Update(CheckSameResult(recipe, fingerprints, *output));
    status.Update(
        Prefixed(absl::StrCat("restoring history ", output->id, ": "), RepeatPushes(*output)));
    RETURN_IF_ERROR(residency_.CheckPool(pool_));
  }
  for (Matrix* output : outputs) {
    residency_.AddOutput(claim,
                         *output);  // also after a failure, so that evicting it frees the shards
    if (!status.ok()) catalogue_.Evict(*output);
  }
  return status;
}

absl::Status Replayer::RepeatPushes(Matrix& history) {
  for (const Recipe* push : lineage_.PushesOf(history)) {
    ASSIGN_OR_RETURN(internal::GroupCommand command, lineage_.Replan(*push, pool_->shape()));
    command.mutable_steps(0)->set_history_version(*push->version_before_change);
    Claim claim = Residency::Pin(push->inputs, ClaimOf(command));
    const absl::Cleanup drop = [&] { residency_.Drop(claim); };
    RETURN_IF_ERROR(residency_.Fill(lock_, claim));
    RETURN_IF_ERROR(residency_.Run(lock_, command).status());
  }
  return absl::OkStatus();
}

}  // namespace tilewise::server
