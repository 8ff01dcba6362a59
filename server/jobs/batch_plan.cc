#include "server/jobs/batch_plan.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "core/plan/step_traits.h"
#include "core/wire.h"

namespace tilewise::server {
namespace {

// Users take turns, and unwanted work is dropped, only between groups.
constexpr double kMaxGroupSeconds = 0.02;
constexpr int kMaxGroupSteps = 1024;
// A group should fit wherever its steps would, so it may add only one part in this many of a rank.
constexpr int kMemoryShare = 32;

// The longest group that starts at `first`. All its inputs are on the ranks at once. With them, it
// takes at most `extra_bytes` more than its largest step would alone.
PlannedGroup GroupFrom(int first, const std::vector<PlannedStep>& steps, int64_t extra_bytes) {
  PlannedGroup group{first + 1, ClaimOf(steps[first].plan)};
  if (MustRunAlone(steps[first])) return group;
  const int limit = std::min<int>(std::ssize(steps), first + kMaxGroupSteps);
  std::vector<int64_t> freed_after(limit - first);
  absl::flat_hash_set<std::tuple<uint64_t, int, int>> inputs;
  int64_t input_bytes = 0;
  int64_t largest_step = 0;
  int64_t live = 0;
  double seconds = 0;
  for (int index = first; index < limit; ++index) {
    const PlannedStep& step = steps[index];
    bool has_new_input = false;
    for (const v1::Operand* operand : step.operands) {
      const v1::StepOutputRef& ref = operand->step_output();
      if (operand->has_step_output() && ref.step() >= first) continue;
      has_new_input |= inputs.emplace(operand->id(), ref.step(), ref.output()).second;
    }
    input_bytes += has_new_input ? step.input_bytes : 0;  // a bound is enough
    largest_step = std::max(largest_step, step.input_bytes + ClaimOf(step.plan));
    seconds += step.plan.predicted_seconds();
    const int64_t claim = std::max(group.claim_bytes, live + ClaimOf(step.plan));
    if (index > first &&
        (seconds > kMaxGroupSeconds || input_bytes + claim > largest_step + extra_bytes ||
         MustRunAlone(step) || step.reads_scratch != steps[first].reads_scratch)) {
      break;
    }
    group = {index + 1, claim};
    // A rank drops all the outputs of a step together.
    int last_use = index;
    for (const OutputPlan& output : step.outputs) {
      last_use = std::max(last_use, output.outlives_job() ? limit : output.last_use);
    }
    if (last_use < limit) freed_after[last_use - first] += step.plan.output_bytes_per_rank();
    live += step.plan.output_bytes_per_rank() - freed_after[index - first];
  }
  return group;
}

}  // namespace

bool MustRunAlone(const PlannedStep& planned) {
  const auto special = [](const OutputPlan& output) {
    return !output.naming.name.empty() || output.spec.history_slots > 0;
  };
  return planned.reads_history || std::ranges::any_of(planned.outputs, special) ||
         IsAmbiguous(planned.step) || !FilesRead(planned.step).empty() ||
         !FilesWritten(planned.step).empty();
}

absl::Status CheckFetchable(const MatrixSpec& spec) {
  if (spec.history_slots > 0) return absl::InvalidArgumentError("a history cannot be fetched");
  const int64_t bytes = spec.shape.elements() * SizeOf(spec.type);
  if (bytes <= kMaxInlineBytes) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("the ", ToString(spec.shape), " matrix takes ",
                                                 bytes, " bytes and the limit of a fetch is ",
                                                 kMaxInlineBytes, "; download it"));
}

void PlanFetch(const v1::StepOutputRef& fetch, const PoolShape& pool, JobPlan& job) {
  if (fetch.step() < 0 || fetch.step() >= std::ssize(job.steps)) return;
  PlannedStep* step = &job.steps[fetch.step()];
  int index = fetch.output();
  if (index < 0 || index >= std::ssize(step->outputs)) return;
  const OutputPlan& asked = step->outputs[index];
  if (!CheckFetchable(asked.spec).ok()) return;
  if (asked.spec.layout != Layout::kReplicated) {
    if (asked.kept) return;
    v1::Operand source;
    *source.mutable_step_output() = fetch;
    v1::Step gather = StepThatCopies(source);
    gather.add_outputs()->set_layout(v1::LAYOUT_REPLICATED);
    gather.set_origin(step->step.origin());
    const auto no_matrix = [](const v1::Operand&) { return absl::NotFoundError("no matrix"); };
    if (absl::Status planned = PlanNext(gather, {}, pool, no_matrix, job); !planned.ok()) {
      job.steps.push_back({.refusal = std::move(planned)});
      return;
    }
    step = &job.steps.back();
    index = 0;
  }
  step->outputs[index].download = step->outputs[index].return_inline = true;
  // Another pool must choose the same layout, if the step is planned again after a restart.
  while (step->step.outputs_size() <= index) step->step.add_outputs();
  step->step.mutable_outputs(index)->set_layout(v1::LAYOUT_REPLICATED);
}

int64_t RefuseSteps(absl::FunctionRef<absl::Status(const PlannedStep&, int64_t bytes)> check,
                    std::vector<int64_t> freed_after, JobPlan& job) {
  int64_t live = 0;
  int64_t peak = 0;
  for (int index = 0; PlannedStep& step : job.steps) {
    absl::Status refusal = step.refusal;
    for (const v1::Operand* operand : step.operands) {
      if (operand->has_step_output())
        refusal.Update(job.steps[operand->step_output().step()].refusal);
    }
    if (refusal.ok()) {
      refusal = check(step, live + ClaimOf(step.plan));
      if (!refusal.ok()) refusal = Prefixed(StepPrefix(index, step.step), refusal);
    }
    if (!refusal.ok()) step = {.refusal = std::move(refusal)};
    peak = std::max(peak, live + ClaimOf(step.plan));
    for (const OutputPlan& output : step.outputs) {
      live += output.bytes;
      if (!output.outlives_job()) freed_after[std::max(index, output.last_use)] += output.bytes;
    }
    live -= freed_after[index++];
  }
  // A refused step no longer uses anything.
  for (int index = 0; PlannedStep& step : job.steps) {
    for (OutputPlan& output : step.outputs) output.last_use = -1;
    for (const v1::Operand* operand : step.operands) {
      const v1::StepOutputRef& ref = operand->step_output();
      if (operand->has_step_output()) job.steps[ref.step()].outputs[ref.output()].last_use = index;
    }
    ++index;
  }
  return peak;
}

void GroupSteps(const PoolShape& pool, int64_t room_bytes, JobPlan& job) {
  job.groups.clear();
  for (int first = 0; first < std::ssize(job.steps); first = job.groups.back().end) {
    job.groups.push_back(GroupFrom(first, job.steps, pool.memory_bytes / kMemoryShare));
  }
  Measure(job);
  if (job.peak_bytes <= room_bytes) return;
  SeparateSteps(job);
  Measure(job);
}

}  // namespace tilewise::server
