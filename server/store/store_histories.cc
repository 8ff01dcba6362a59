// A durable L-BFGS history is rebuilt from the step that made it and its last pushes. So a push
// waits until its pair is in files, and until every result of the present state has been saved.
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
    if (first_time && input != history)
      pair->second.push_back(QueueSave(*input, NeedsSync(*history)));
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

absl::Status Store::SyncPairs(Lock& lock, const Matrix& history) {
  std::vector<Matrix*> vectors;
  for (const Recipe* push : lineage_.PushesOf(history)) {
    vectors.insert(vectors.end(), push->inputs.begin(), push->inputs.end());
  }
  for (Matrix* vector : vectors) ++vector->pins;
  absl::Status status;
  for (Matrix* vector : vectors) {
    status.Update(SyncFile(lock, *vector));
    parts_.catalogue.Unpin(*vector);
  }
  return status;
}

}  // namespace tilewise::server
