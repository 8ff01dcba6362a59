#include "server/store/lineage.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "core/plan/operation_table.h"
#include "core/plan/plan.h"
#include "core/plan/step_traits.h"
#include "core/status_macros.h"
#include "core/wire.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/util/delimited_message_util.h"

namespace tilewise::server {
namespace {

constexpr int64_t kMaxReplayMicroseconds = 30'000'000;
constexpr size_t kMaxReplayRecipes = 256;
constexpr size_t kMaxReplayBatchBytes = 2 << 20;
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

void Recipe::AddStep(const v1::Step& step) {
  using google::protobuf::io::CodedOutputStream;
  const size_t size = step.ByteSizeLong();
  const size_t start = steps.size();
  steps.resize(start + CodedOutputStream::VarintSize64(size) + size);
  step.SerializeWithCachedSizesToArray(
      CodedOutputStream::WriteVarint64ToArray(size, reinterpret_cast<uint8_t*>(&steps[start])));
  ++step_count;
  ambiguous = IsAmbiguous(step);
  reads_files = !FilesRead(step).empty();
  version_before_change = VersionBeforeChange(step);
}

void Recipe::SetSteps(const std::vector<v1::Step>& parsed) {
  steps.clear();
  step_count = 0;
  for (const v1::Step& step : parsed) AddStep(step);
}

std::vector<v1::Step> Recipe::ParseSteps() const {
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(steps.data()),
                                               static_cast<int>(steps.size()));
  std::vector<v1::Step> parsed;
  while (input.CurrentPosition() < std::ssize(steps)) {
    if (!google::protobuf::util::ParseDelimitedFromCodedStream(&parsed.emplace_back(), &input,
                                                               nullptr))
      return {};
  }
  return parsed;
}

std::set<uint64_t> Recipe::ParseInputs() const {
  std::set<uint64_t> ids;
  for (v1::Step& step : ParseSteps()) {
    for (const v1::Operand* operand : MutableOperands(step)) {
      if (operand->has_id() && operand->id() != history) ids.insert(operand->id());
    }
  }
  return ids;
}

bool Recipe::ReadsWhatMayChange() const { return reads_files || DurableHistory(inputs) != nullptr; }

int64_t ClaimOf(const internal::GroupCommand& command) {
  std::vector<int64_t> freed_after(command.steps_size());
  int64_t live = 0;
  int64_t peak = 0;
  for (int position = 0; const internal::StepCommand& step : command.steps()) {
    if (OperationOf(step.step()) != nullptr) {
      const int64_t made = step.plan().output_bytes_per_rank();
      peak = std::max(peak, live + made + step.plan().workspace_bytes_per_rank());
      live += made;
      if (std::ranges::none_of(step.outputs(), &internal::StepOutput::id)) {
        freed_after[std::max(position, step.last_use())] += made;
      }
    }
    live -= freed_after[position++];
  }
  return peak;
}

absl::Status Lineage::Restore(Recipe recipe) {
  for (const uint64_t id : recipe.ParseInputs()) {
    if (recipe.inputs.emplace_back(catalogue_.Record(id)) != nullptr) continue;
    return absl::DataLossError(absl::StrCat("job ", recipe.job_id, " needs matrix ", id,
                                            ", which is not in the catalogue"));
  }
  Add(std::move(recipe));
  return absl::OkStatus();
}

void Lineage::Prune(Recipe& recipe, const internal::GroupCommand& command,
                    std::vector<Matrix*> inputs) {
  recipe.steps.clear();
  recipe.step_count = 0;
  for (const internal::StepCommand& step : command.steps()) recipe.AddStep(step.step());
  for (Matrix* input : inputs) ++input->recipe_holds;
  for (Matrix* input : std::exchange(recipe.inputs, std::move(inputs)))
    catalogue_.DropRecipeHold(*input);
  Changed(recipe);
}

Recipe& Lineage::Add(Recipe recipe) {
  for (Matrix* input : recipe.inputs) ++input->recipe_holds;
  if (recipe.id == 0) changed_.push_back(recipe.id = next_id_);
  next_id_ = std::max(next_id_, recipe.id + 1);
  if (!recipe.queued) finished_bytes_ += std::ssize(recipe.steps);
  const uint64_t id = recipe.id;
  Recipe& added = recipes_[id] = std::move(recipe);
  if (added.history != 0) {
    added.users = 1;
    pushes_[added.history].push_back(&added);
  }
  return added;
}

Recipe* Lineage::Find(uint64_t id) {
  const auto found = recipes_.find(id);
  return found == recipes_.end() ? nullptr : &found->second;
}

void Lineage::Dequeue(Recipe& recipe) {
  recipe.queued = false;
  finished_bytes_ += std::ssize(recipe.steps);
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
    const int step = std::ranges::find(recipe->outputs, output.id, &RecipeOutput::id)->step;
    for (const RecipeOutput& sibling : recipe->outputs) {
      if (sibling.step == step) siblings_.push_back(sibling.id);
    }
  }
  Detach(output);
}

void Lineage::Release(Recipe& recipe) {
  --recipe.users;
  DropIfUnused(recipe);
}

void Lineage::KeepPush(const Matrix& history, const Recipe& push, bool accepted) {
  std::deque<Recipe*>& pushes = pushes_[history.id];
  if (!pushes.empty() && pushes.back()->version_before_change == push.version_before_change) {
    return;  // a repeat
  }
  if (!pushes.empty() && !pushes.back()->accepted) {
    Release(*pushes.back());
    pushes.pop_back();
  }
  Recipe kept{.job_id = push.job_id,
              .position = push.position,
              .queued = false,
              .history = history.id,
              .accepted = accepted,
              .inputs = push.inputs};
  kept.SetSteps(push.ParseSteps());
  std::erase(kept.inputs, &history);
  Add(std::move(kept));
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
  finished_bytes_ -= std::ssize(recipe.steps);
  changed_.push_back(recipe.id);
  recipes_.erase(changed_.back());
}

bool Lineage::IsCostly(const Recipe& recipe) {
  if (finished_bytes_ > kMaxRecipeBytes) return true;
  int64_t microseconds = 0;
  size_t recipes = 0;
  size_t batch_bytes = 0;
  return AnyInAncestry(recipe, [&](const Recipe& next) {
    microseconds += next.microseconds;
    batch_bytes += next.step_count > 1 ? next.steps.size() : 0;
    return microseconds > kMaxReplayMicroseconds || ++recipes > kMaxReplayRecipes ||
           batch_bytes > kMaxReplayBatchBytes;
  });
}

bool Lineage::RestsOnAmbiguousStep(const Matrix& matrix) {
  const Recipe* const recipe = Find(matrix.storage.recipe);
  return recipe != nullptr && matrix.storage.queued_saves == 0 &&
         AnyInAncestry(*recipe, [](const Recipe& next) { return next.ambiguous; });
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
    for (const RecipeOutput& made : recipe.outputs) {
      Matrix* const output = catalogue_.Record(made.id);
      if (output && output->listed() && !output->failed() && output->storage.recipe == id) {
        found.push_back(output);
      }
    }
  }
  return found;
}

absl::StatusOr<internal::GroupCommand> Lineage::Replan(const Recipe& recipe,
                                                       const PoolShape& pool) {
  internal::GroupCommand group;
  for (v1::Step& step : recipe.ParseSteps()) {
    *group.add_steps()->mutable_step() = StepToReplay(std::move(step));
  }
  group.mutable_steps(0)->set_fingerprint(recipe.ambiguous);
  std::vector<std::pair<RecipeOutput, const Matrix*>> outputs;
  for (const RecipeOutput& made : recipe.outputs) {
    const Matrix* const output = catalogue_.Record(made.id);
    v1::Step& step = *group.mutable_steps(made.step)->mutable_step();
    if (output == nullptr || OperationOf(step) == nullptr) continue;
    while (step.outputs_size() <= made.index) step.add_outputs();
    step.mutable_outputs(made.index)->set_layout(ToProto(output->spec.layout));
    group.set_data_folder(output->owner);
    outputs.emplace_back(made, output);
  }
  for (int position = 0; position < group.steps_size(); ++position) {
    internal::StepCommand& command = *group.mutable_steps(position);
    if (OperationOf(command.step()) == nullptr) continue;
    const auto lookup = [&](const v1::Operand& operand) -> absl::StatusOr<MatrixSpec> {
      if (operand.has_id()) return catalogue_.Record(operand.id())->spec;
      const internal::StepCommand& source = group.steps(operand.step_output().step());
      return FromProto(source.plan().outputs(operand.step_output().output()), pool);
    };
    for (const v1::Operand* operand : MutableOperands(*command.mutable_step())) {
      if (operand->has_step_output())
        group.mutable_steps(operand->step_output().step())->set_last_use(position);
    }
    ASSIGN_OR_RETURN(*command.mutable_plan(), PlanStep(command.step(), pool, lookup));
    while (command.outputs_size() < command.plan().outputs_size()) command.add_outputs();
  }
  // The shape of an output may depend on the pool, as that of a factorization's block factors does.
  for (const auto& [made, output] : outputs) {
    ASSIGN_OR_RETURN(const MatrixSpec spec,
                     FromProto(group.steps(made.step).plan().outputs(made.index), pool));
    if (spec == output->spec) continue;
    return absl::DataLossError(
        absl::StrCat("matrix ", output->id, " is ", ToString(output->spec.shape),
                     " but this pool would make it ", ToString(spec.shape), "; compute it again"));
  }
  return group;
}

}  // namespace tilewise::server
