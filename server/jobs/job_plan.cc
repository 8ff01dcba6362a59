#include "server/jobs/job_plan.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "core/plan/plan.h"
#include "core/status_macros.h"
#include "core/wire.h"

namespace tilewise::server {
namespace {

constexpr int kMaxSteps = 10'000;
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

absl::StatusOr<PlannedStep> PlanNext(const v1::Step& step, const v1::Precision& precision,
                                     std::vector<PlannedStep>& earlier, const PoolShape& pool,
                                     MatrixFinder find) {
  const auto lookup = [&](const v1::Operand& operand) -> absl::StatusOr<MatrixSpec> {
    if (operand.has_step_output()) {
      ASSIGN_OR_RETURN(OutputPlan* const output, FindOutput(earlier, operand.step_output()));
      output->last_use = static_cast<int>(earlier.size());
      return output->spec;
    }
    ASSIGN_OR_RETURN(const FoundMatrix matrix, find(operand));
    return matrix.spec;
  };
  PlannedStep planned{step};
  if (!step.has_precision() && precision.ByteSizeLong() > 0)
    *planned.step.mutable_precision() = precision;
  ASSIGN_OR_RETURN(planned.plan, PlanStep(planned.step, pool, lookup));
  std::set<std::tuple<uint64_t, int, int>> inputs;
  for (v1::Operand* operand : MutableOperands(planned.step)) {
    if (!operand->has_id() && !operand->has_name() && !operand->has_step_output()) continue;
    ASSIGN_OR_RETURN(const MatrixSpec spec,
                     lookup(*operand));  // a plan need not look at every operand
    if (operand->has_name()) {
      ASSIGN_OR_RETURN(const FoundMatrix named, find(*operand));
      operand->set_id(named.id);
    }
    const v1::StepOutputRef& ref = operand->step_output();
    if (inputs.emplace(operand->id(), ref.step(), ref.output()).second) {
      planned.input_bytes += pool.BytesPerRank(spec);
    }
  }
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
      job.kept_outputs += output.kept ? 1 : 0;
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

// An intermediate is freed after its last use.
int64_t PeakBytes(const std::vector<PlannedStep>& steps) {
  std::vector<int64_t> freed_after(steps.size());
  int64_t live = 0;
  int64_t peak = 0;
  for (int i = 0; i < std::ssize(steps); ++i) {
    int64_t made = 0;
    for (const OutputPlan& output : steps[i].outputs) {
      made += output.bytes;
      if (output.outlives_job()) continue;
      freed_after[output.last_use < 0 ? i : output.last_use] += output.bytes;
    }
    const v1::StepPlan& plan = steps[i].plan;
    peak = std::max(peak, live + std::max(made, plan.output_bytes_per_rank()) +
                              plan.workspace_bytes_per_rank());
    if (peak > kTooManyBytes) break;
    live += made - freed_after[i];
  }
  return peak;
}

}  // namespace

absl::StatusOr<JobPlan> PlanJob(const Steps& steps, const v1::Precision& precision, JobMode mode,
                                const PoolShape& pool, MatrixFinder find) {
  if (steps.empty() || steps.size() > kMaxSteps) {
    return absl::InvalidArgumentError(
        absl::StrCat("the job has ", steps.size(), " steps; it needs from 1 to ", kMaxSteps));
  }
  JobPlan job;
  job.steps.reserve(steps.size());
  for (int i = 0; i < steps.size(); ++i) {
    absl::StatusOr<PlannedStep> step = PlanNext(steps[i], precision, job.steps, pool, find);
    if (!step.ok()) return Prefixed(StepPrefix(i, OperationName(steps[i])), step.status());
    job.steps.push_back(*std::move(step));
  }
  ChooseFates(steps, mode, job);
  job.peak_bytes = PeakBytes(job.steps);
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

std::string StepPrefix(int index, std::string_view operation) {
  return absl::StrCat("step ", index, " (", operation, "): ");
}

}  // namespace tilewise::server
