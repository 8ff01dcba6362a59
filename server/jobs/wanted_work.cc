#include "server/jobs/wanted_work.h"

#include <algorithm>
#include <ranges>

#include "core/plan/plan.h"
#include "core/plan/step_traits.h"

namespace tilewise::server {
namespace {

using PinCounts = absl::flat_hash_map<const Matrix*, int>;

void CountPins(const Job& job, PinCounts& pins) {
  for (const StepGroup& group : job.groups) {
    for (const Matrix* input : group.inputs) ++pins[input];
    for (const Matrix* input : group.idle_inputs) ++pins[input];
    for (const GroupOutput& output : group.outputs) ++pins[output.matrix];
  }
}

// Whoever asks for memory has a pin of its own as well.
bool HasNameOrOtherPins(const Matrix& output, const PinCounts& own_pins) {
  return !output.naming.name.empty() || output.pins - output.memory.claims > own_pins.at(&output);
}

}  // namespace

bool IsAwaited(const Job& job) {
  if (job.saving > 0) return true;
  PinCounts own_pins;
  CountPins(job, own_pins);
  for (const JobResult& result : job.results) ++own_pins[result.matrix];
  return std::ranges::any_of(job.groups, [&](const StepGroup& group) {
    return std::ranges::any_of(group.outputs, [&](const GroupOutput& output) {
      return HasNameOrOtherPins(*output.matrix, own_pins);
    });
  });
}

WantedWork::WantedWork(const JobQueue::Lane& lane, uint64_t fetching) : fetching_(fetching) {
  for (const std::shared_ptr<Job>& job : lane) CountPins(*job, own_pins_);
}

bool WantedWork::IsWanted(const Matrix& matrix) const {
  return matrix.listed() || read_.contains(matrix.id) || HasNameOrOtherPins(matrix, own_pins_);
}

std::vector<bool> WantedWork::StepsOf(StepGroup& group, const Job& job) {
  std::vector<bool> wanted(group.command.steps_size());
  for (const GroupOutput& output : group.outputs) {
    if (IsWanted(*output.matrix)) wanted[output.step - group.first] = true;
  }
  for (const JobResult& result : job.results) {
    const bool has_caller = job.mode == JobMode::kRun || job.status.id() == fetching_;
    if (has_caller && result.step >= group.first && result.step < group.end()) {
      wanted[result.step - group.first] = true;
    }
  }
  for (int position = group.command.steps_size() - 1; position >= 0; --position) {
    v1::Step& step = group.step(group.first + position);
    wanted[position] = !job.status.steps(group.first + position).has_error() &&
                       (wanted[position] || group.changes_history || !FilesWritten(step).empty());
    if (!wanted[position]) continue;
    for (const v1::Operand* operand : MutableOperands(step)) {
      if (operand->has_id()) read_.insert(operand->id());
      if (operand->has_step_output()) wanted[operand->step_output().step()] = true;
    }
  }
  return wanted;
}

bool WantedWork::AnyStepOf(Job& job) {
  const auto remaining = job.groups | std::views::drop(job.answered);
  const auto has_wanted_step = [&](StepGroup& group) -> bool {
    return StepsOf(group, job).front();
  };
  if (job.saving == 0 && std::ranges::none_of(remaining, has_wanted_step)) return false;
  for (const StepGroup& group : remaining) {
    for (const Matrix* input : group.inputs) read_.insert(input->id);
  }
  return true;
}

}  // namespace tilewise::server
