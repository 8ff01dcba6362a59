#include "server/jobs/job_plan.h"

#include <algorithm>
#include <tuple>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "core/plan/plan.h"
#include "core/status_macros.h"
#include "core/wire.h"

namespace tilewise::server {
namespace {

constexpr int kMaxSteps = 10'000;
constexpr size_t kMaxOriginBytes = 256;
// Inline results share one message, so their sum is bounded too.
constexpr int64_t kMaxInlineResultBytes = 2 << 20;
// Beyond any memory. Sums stop here, so that 10,000 huge steps cannot overflow them.
constexpr int64_t kTooManyBytes = int64_t{1} << 61;

const v1::OutputOptions& OptionsOf(const v1::Step& step, int output) {
  return output < step.outputs_size() ? step.outputs(output)
                                      : v1::OutputOptions::default_instance();
}

absl::StatusOr<OutputPlan*> FindOutput(std::vector<PlannedStep>& earlier,
                                       const v1::StepOutputRef& ref) {
  if (ref.step() < 0 || ref.step() >= std::ssize(earlier)) {
    return absl::InvalidArgumentError(
        absl::StrCat("an operand refers to step ", ref.step(), ", which is not an earlier step"));
  }
  std::vector<OutputPlan>& outputs = earlier[ref.step()].outputs;
  if (ref.output() < 0 || ref.output() >= std::ssize(outputs)) {
    return absl::InvalidArgumentError(absl::StrCat("an operand refers to output ", ref.output(),
                                                   " of step ", ref.step(), ", which has ",
                                                   outputs.size()));
  }
  return &outputs[ref.output()];
}

// `inherited` is set if the step fails only because an operand has.
absl::StatusOr<PlannedStep> Plan(const v1::Step& step, const v1::Precision& precision,
                                 std::vector<PlannedStep>& earlier, const PoolShape& pool,
                                 MatrixFinder find, absl::Status& inherited) {
  if (step.origin().size() > kMaxOriginBytes) {
    return absl::InvalidArgumentError(absl::StrCat("the origin has ", step.origin().size(),
                                                   " bytes; the limit is ", kMaxOriginBytes));
  }
  PlannedStep planned{step};
  const auto lookup = [&](const v1::Operand& operand) -> absl::StatusOr<MatrixSpec> {
    if (!operand.has_step_output()) {
      ASSIGN_OR_RETURN(const FoundMatrix matrix, find(operand));
      if (!matrix.error.ok()) return inherited = matrix.error;
      planned.reads_scratch |= matrix.scratch;
      return matrix.spec;
    }
    const int source = operand.step_output().step();
    if (source >= 0 && source < std::ssize(earlier) && !earlier[source].refusal.ok()) {
      return inherited = earlier[source].refusal;
    }
    ASSIGN_OR_RETURN(const OutputPlan* const output, FindOutput(earlier, operand.step_output()));
    planned.reads_scratch |= earlier[source].reads_scratch && output->naming.name.empty();
    return output->spec;
  };
  if (!step.has_precision() && precision.ByteSizeLong() > 0)
    *planned.step.mutable_precision() = precision;
  ASSIGN_OR_RETURN(planned.plan, PlanStep(planned.step, pool, lookup));
  planned.operands = MutableOperands(planned.step);
  std::erase_if(planned.operands, [](const v1::Operand* operand) {
    return !operand->has_id() && !operand->has_name() && !operand->has_step_output();
  });
  absl::InlinedVector<std::tuple<uint64_t, int, int, int64_t>, 8> inputs;
  for (v1::Operand* operand : planned.operands) {
    // A plan need not look at every operand.
    ASSIGN_OR_RETURN(const MatrixSpec spec, lookup(*operand));
    planned.reads_history |= spec.history_slots > 0;
    if (operand->has_name()) {
      ASSIGN_OR_RETURN(const FoundMatrix named, find(*operand));
      operand->set_id(named.id);
    }
    const v1::StepOutputRef& ref = operand->step_output();
    inputs.emplace_back(operand->id(), ref.step(), ref.output(), pool.BytesPerRank(spec));
  }
  std::ranges::sort(inputs);
  inputs.erase(std::ranges::unique(inputs).begin(), inputs.end());
  for (const auto& [id, source, output, bytes] : inputs) planned.input_bytes += bytes;
  for (int i = 0; i < planned.plan.outputs_size(); ++i) {
    const v1::OutputOptions& options = OptionsOf(step, i);
    OutputPlan& output = planned.outputs.emplace_back();
    ASSIGN_OR_RETURN(output.spec, FromProto(planned.plan.outputs(i), pool));
    ASSIGN_OR_RETURN(output.naming, ParseNaming(options));
    if (options.vector()) RETURN_IF_ERROR(CheckVector(output.spec.shape));
    output.bytes = pool.BytesPerRank(output.spec);
    output.vector = options.vector();
    output.kept = options.keep() || !options.name().empty();
  }
  return planned;
}

void ChooseFates(const Steps& steps, JobMode mode, JobPlan& job) {
  const DownloadChoice downloads(steps);
  int64_t inline_bytes = 0;
  for (int step = 0; step < steps.size(); ++step) {
    for (int i = 0; OutputPlan& output : job.steps[step].outputs) {
      output.kept |= mode == JobMode::kSubmit && output.last_use < 0;
      output.download =
          mode == JobMode::kRun && downloads.Includes(step, i, job.steps[step].plan.outputs(i));
      ++i;
      output.return_inline = output.download && output.spec.layout == Layout::kReplicated &&
                             output.bytes <= kMaxInlineBytes &&
                             inline_bytes + output.bytes <= kMaxInlineResultBytes;
      if (output.return_inline) inline_bytes += output.bytes;
    }
  }
}

}  // namespace

absl::Status PlanNext(const v1::Step& step, const v1::Precision& precision, const PoolShape& pool,
                      MatrixFinder find, JobPlan& job) {
  const int index = static_cast<int>(job.steps.size());
  absl::Status inherited;
  absl::StatusOr<PlannedStep> planned = Plan(step, precision, job.steps, pool, find, inherited);
  RETURN_IF_ERROR(inherited);
  if (!planned.ok()) return Prefixed(StepPrefix(index, step), planned.status());
  for (const v1::Operand* operand : planned->operands) {
    const v1::StepOutputRef& ref = operand->step_output();
    if (operand->has_step_output()) job.steps[ref.step()].outputs[ref.output()].last_use = index;
  }
  job.steps.push_back(*std::move(planned));
  return absl::OkStatus();
}

void SeparateSteps(JobPlan& job) {
  job.groups.clear();
  for (int end = 1; const PlannedStep& step : job.steps)
    job.groups.push_back({end++, ClaimOf(step.plan)});
}

// An intermediate is freed after the group that uses it last.
void Measure(JobPlan& job) {
  std::vector<int64_t> freed_after(job.steps.size());
  int64_t live = 0;
  job.peak_bytes = job.kept_outputs = 0;
  for (int step = 0; const PlannedGroup& group : job.groups) {
    int64_t made = 0;
    int64_t freed = 0;
    for (; step < group.end; ++step) {
      freed += freed_after[step];
      for (const OutputPlan& output : job.steps[step].outputs) {
        job.kept_outputs += output.kept ? 1 : 0;
        if (!output.needs_id(group.end)) continue;
        made += output.bytes;
        if (!output.outlives_job()) freed_after[output.last_use] += output.bytes;
      }
    }
    job.peak_bytes = std::max(job.peak_bytes, live + std::max(made, group.claim_bytes));
    if (job.peak_bytes > kTooManyBytes) break;
    live += made - freed;
  }
}

absl::StatusOr<JobPlan> PlanJob(const Steps& steps, const v1::Precision& precision, JobMode mode,
                                const PoolShape& pool, MatrixFinder find) {
  if (steps.empty() || steps.size() > kMaxSteps) {
    return absl::InvalidArgumentError(
        absl::StrCat("the job has ", steps.size(), " steps; it needs from 1 to ", kMaxSteps));
  }
  JobPlan job;
  job.steps.reserve(steps.size() + 1);
  for (const v1::Step& step : steps) {
    absl::Status planned = PlanNext(step, precision, pool, find, job);
    if (planned.ok()) continue;
    if (mode != JobMode::kBatch) return planned;
    job.steps.push_back({.refusal = std::move(planned)});
  }
  if (mode != JobMode::kBatch) ChooseFates(steps, mode, job);
  SeparateSteps(job);
  Measure(job);
  return job;
}

DownloadChoice::DownloadChoice(const Steps& steps)
    : steps_(steps), any_marked_(std::ranges::any_of(steps, [](const v1::Step& step) {
        return std::ranges::any_of(step.outputs(), &v1::OutputOptions::download);
      })) {}

bool DownloadChoice::Includes(int step, int output, const v1::MatrixSpec& spec) const {
  if (step >= steps_.size() || spec.history_slots() > 0) return false;
  return any_marked_ ? OptionsOf(steps_[step], output).download() : step == steps_.size() - 1;
}

std::string StepPrefix(int index, const v1::Step& step) {
  const bool located = !step.origin().empty() && step.origin().size() <= kMaxOriginBytes;
  return absl::StrCat(located ? step.origin() + ": " : "", "step ", index, " (",
                      OperationName(step), "): ");
}

}  // namespace tilewise::server
