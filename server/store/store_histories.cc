// A durable L-BFGS history is rebuilt from the step that made it and its last pushes. So a push
// waits until its pair is on the disk, and until every result of the present state has been saved.
#include <algorithm>

#include "core/status_macros.h"
#include "server/store/store.h"

namespace tilewise::server {

Matrix* Store::DurableHistory(const std::vector<Matrix*>& inputs) {
  const auto found = std::ranges::find_if(
      inputs, [](const Matrix* input) { return input->spec.history_slots > 0 && !input->scratch; });
  return found == inputs.end() ? nullptr : *found;
}

absl::StatusOr<bool> Store::PreparePush(const JobStep& step) {
  const Matrix* const history = DurableHistory(step.inputs);
  if (history == nullptr || !step.command.step().has_lbfgs_push()) return true;
  const auto [pair, first_time] = pair_saves_.try_emplace(step.recipe);
  for (Matrix* input : step.inputs) {
    if (first_time && input != history) pair->second.push_back(QueueSave(*input, /*synced=*/true));
  }
  for (const std::shared_ptr<const Saving>& saving : pair->second) {
    if (!saving->outcome) return false;
    RETURN_IF_ERROR(*saving->outcome);
  }
  return history->running == 0 && std::ranges::none_of(saves_, [&](const auto& saving) {
           const Recipe* const recipe = lineage_.Find(saving->matrix->recipe);
           return saving->matrix == history ||
                  (recipe && DurableHistory(recipe->inputs) == history);
         });
}

void Store::OnStepRan(Job& job, const JobStep& step, const internal::StepDone& answer) {
  Matrix* const history = DurableHistory(step.inputs);
  if (history == nullptr || !step.command.step().has_lbfgs_push()) return;
  lineage_.KeepPush(*history, *lineage_.Find(step.recipe), answer.pair_accepted());
  SaveForJob(*history, job);
}

}  // namespace tilewise::server
