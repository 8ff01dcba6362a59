#include "server/store/lineage.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "core/plan/plan.h"
#include "core/plan/step_traits.h"
#include "core/status_macros.h"
#include "core/wire.h"

namespace tilewise::server {
namespace {

constexpr int64_t kMaxReplayMicroseconds = 30'000'000;
constexpr size_t kMaxReplaySteps = 256;
// Steps carry their inline operands, and stay in the gateway's memory.
constexpr int64_t kMaxRecipeBytes = 64 << 20;

}  // namespace

std::vector<Fingerprint> FingerprintsOf(const internal::StepDone& answer) {
  std::vector<Fingerprint> fingerprints;
  for (const internal::Fingerprint& one : answer.fingerprints()) {
    fingerprints.push_back({one.real(), one.imag(), one.tolerance()});
  }
  return fingerprints;
}

Matrix* DurableHistory(const std::vector<Matrix*>& inputs) {
  const auto found = std::ranges::find_if(
      inputs, [](const Matrix* input) { return input->is_history() && !input->scratch; });
  return found == inputs.end() ? nullptr : *found;
}

bool Recipe::ReadsWhatMayChange() const {
  return !FilesRead(step).empty() || DurableHistory(inputs) != nullptr;
}

absl::StatusOr<Recipe*> Lineage::Add(Recipe recipe) {
  for (const v1::Operand* operand : MutableOperands(recipe.step)) {
    if (!operand->has_id() || operand->id() == recipe.history) continue;
    Matrix* const input = catalogue_.Record(operand->id());
    if (input == nullptr) {
      return absl::DataLossError(absl::StrCat("job ", recipe.job_id, " needs matrix ",
                                              operand->id(), ", which is not in the catalogue"));
    }
    recipe.inputs.push_back(input);
  }
  for (Matrix* input : recipe.inputs) ++input->recipe_holds;
  if (recipe.id == 0) changed_.push_back(recipe.id = next_id_);
  next_id_ = std::max(next_id_, recipe.id + 1);
  recipe.bytes = static_cast<int64_t>(recipe.step.ByteSizeLong());
  if (!recipe.queued) finished_bytes_ += recipe.bytes;
  const uint64_t id = recipe.id;
  Recipe& added = recipes_[id] = std::move(recipe);
  if (added.history != 0) {
    added.users = 1;
    pushes_[added.history].push_back(&added);
  }
  return &added;
}

Recipe* Lineage::Find(uint64_t id) {
  const auto found = recipes_.find(id);
  return found == recipes_.end() ? nullptr : &found->second;
}

void Lineage::Dequeue(Recipe& recipe) {
  recipe.queued = false;
  finished_bytes_ += recipe.bytes;
  changed_.push_back(recipe.id);
  DropIfUnused(recipe);
}

void Lineage::Attach(Matrix& output, Recipe& recipe) {
  output.storage.recipe = recipe.id;
  ++recipe.users;
}

void Lineage::Detach(Matrix& output) {
  if (Recipe* const recipe = Find(std::exchange(output.storage.recipe, 0))) Release(*recipe);
  if (const auto pushes = pushes_.extract(output.id)) {
    for (Recipe* push : pushes.mapped()) Release(*push);
  }
}

void Lineage::OnSaved(Matrix& output) {
  if (const Recipe* recipe = Find(output.storage.recipe); recipe && recipe->users > 1) {
    siblings_.insert(siblings_.end(), recipe->outputs.begin(), recipe->outputs.end());
  }
  Detach(output);
}

void Lineage::Release(Recipe& recipe) {
  --recipe.users;
  DropIfUnused(recipe);
}

void Lineage::KeepPush(const Matrix& history, const Recipe& push, bool accepted) {
  std::deque<Recipe*>& pushes = pushes_[history.id];
  if (!pushes.empty() &&
      VersionBeforeChange(pushes.back()->step) == VersionBeforeChange(push.step)) {
    return;  // a repeat
  }
  if (!pushes.empty() && !pushes.back()->accepted) {
    Release(*pushes.back());
    pushes.pop_back();
  }
  Add({.job_id = push.job_id,
       .position = push.position,
       .step = push.step,
       .outputs = {0},
       .queued = false,
       .history = history.id,
       .accepted = accepted})
      .IgnoreError();  // `push` holds the operands
  if (accepted && std::ssize(pushes) > history.spec.history_slots) {
    Release(*pushes.front());
    pushes.pop_front();
  }
}

std::deque<Recipe*> Lineage::PushesOf(const Matrix& history) const {
  const auto found = pushes_.find(history.id);
  return found == pushes_.end() ? std::deque<Recipe*>() : found->second;
}

void Lineage::DropIfUnused(Recipe& recipe) {
  if (recipe.queued || recipe.users > 0) return;
  for (Matrix* input : recipe.inputs) catalogue_.DropRecipeHold(*input);
  finished_bytes_ -= recipe.bytes;
  changed_.push_back(recipe.id);
  recipes_.erase(changed_.back());
}

bool Lineage::IsCostly(const Recipe& recipe) {
  if (finished_bytes_ > kMaxRecipeBytes) return true;
  int64_t microseconds = 0;
  size_t steps = 0;
  return AnyInAncestry(recipe, [&](const Recipe& next) {
    microseconds += next.microseconds;
    return microseconds > kMaxReplayMicroseconds || ++steps > kMaxReplaySteps;
  });
}

bool Lineage::RestsOnAmbiguousStep(const Matrix& matrix) {
  const Recipe* const recipe = Find(matrix.storage.recipe);
  return recipe != nullptr && matrix.storage.queued_saves == 0 &&
         AnyInAncestry(*recipe, [](const Recipe& next) { return IsAmbiguous(next.step); });
}

bool Lineage::AnyInAncestry(const Recipe& recipe, absl::FunctionRef<bool(const Recipe&)> test) {
  absl::flat_hash_set<uint64_t> seen = {recipe.id};
  for (std::vector<const Recipe*> left = {&recipe}; !left.empty();) {
    const Recipe& next = *left.back();
    left.pop_back();
    if (test(next)) return true;
    for (const Matrix* input : next.inputs) {
      if (input->storage.recipe != 0 && input->storage.queued_saves == 0 &&
          seen.insert(input->storage.recipe).second) {
        left.push_back(Find(input->storage.recipe));
      }
    }
  }
  return false;
}

std::vector<Matrix*> Lineage::KeepersOfDeletedFiles(size_t limit) {
  absl::flat_hash_set<uint64_t> keeping;
  const auto keeps = [&](const Matrix* input) {
    return !input->listed() && (input->saved() || keeping.contains(input->storage.recipe));
  };
  std::vector<Matrix*> found;
  for (const auto& [id, recipe] : recipes_) {
    if (found.size() >= limit) break;
    if (std::ranges::none_of(recipe.inputs, keeps)) continue;
    keeping.insert(id);
    for (const uint64_t output_id : recipe.outputs) {
      Matrix* const output = catalogue_.Record(output_id);
      if (output && output->listed() && !output->failed() && output->storage.recipe == id) {
        found.push_back(output);
      }
    }
  }
  return found;
}

absl::StatusOr<internal::RunStep> Lineage::Replan(const Recipe& recipe, const PoolShape& pool) {
  internal::RunStep command;
  v1::Step& step = *command.mutable_step() = StepToReplay(recipe.step);
  command.set_fingerprint(IsAmbiguous(step));
  for (int i = 0; i < std::ssize(recipe.outputs); ++i) {
    command.add_outputs();
    if (i == step.outputs_size()) step.add_outputs();
    if (const Matrix* output = catalogue_.Record(recipe.outputs[i])) {
      step.mutable_outputs(i)->set_layout(ToProto(output->spec.layout));
      command.set_data_folder(output->owner);
    }
  }
  const auto lookup = [&](const v1::Operand& operand) -> absl::StatusOr<MatrixSpec> {
    return catalogue_.Record(operand.id())->spec;
  };
  ASSIGN_OR_RETURN(*command.mutable_plan(), PlanStep(step, pool, lookup));
  // The shape of an output may depend on the pool, as that of a factorization's block factors does.
  for (int i = 0; i < std::ssize(recipe.outputs); ++i) {
    const Matrix* const output = catalogue_.Record(recipe.outputs[i]);
    if (output == nullptr) continue;
    ASSIGN_OR_RETURN(const MatrixSpec spec, FromProto(command.plan().outputs(i), pool));
    if (spec == output->spec) continue;
    return absl::DataLossError(
        absl::StrCat("matrix ", output->id, " is ", ToString(output->spec.shape),
                     " but this pool would make it ", ToString(spec.shape), "; compute it again"));
  }
  return command;
}

}  // namespace tilewise::server
