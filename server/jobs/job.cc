#include "server/jobs/job.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "core/plan/plan.h"
#include "core/plan/step_traits.h"
#include "core/wire.h"
#include "server/jobs/batch_plan.h"

namespace tilewise::server {
namespace {

// Steps without arithmetic still count for something.
double Work(const v1::StepPlan& plan) {
  return plan.flops() + static_cast<double>(plan.output_bytes_per_rank()) + 1;
}

// Below this, the events that time a step on a GPU would cost a share of it that shows.
constexpr double kLeastTimedSeconds = 200e-6;

void SetError(const absl::Status& error, v1::StepStatus& status) {
  *status.mutable_error() = ToJobError(error);
}

Matrix* OutputOf(const Job& job, const v1::StepOutputRef& ref) {
  const StepGroup& group =
      *std::prev(std::ranges::upper_bound(job.groups, ref.step(), {}, &StepGroup::first));
  const auto place = [](const GroupOutput& output) { return std::pair(output.step, output.index); };
  return std::ranges::lower_bound(group.outputs, std::pair(ref.step(), ref.output()), {}, place)
      ->matrix;
}

void BindOperand(v1::Operand& operand, Catalogue& catalogue, Job& job) {
  StepGroup& group = job.groups.back();
  if (operand.has_id()) {
    Matrix* const input = group.inputs.emplace_back(catalogue.Record(operand.id()));
    if (input->awaits_its_step()) job.awaited.push_back(input);
  } else if (const int source = operand.step_output().step() - group.first; source < 0) {
    operand.set_id(group.inputs.emplace_back(OutputOf(job, operand.step_output()))->id);
  } else {
    operand.mutable_step_output()->set_step(source);
    group.command.mutable_steps(source)->set_last_use(group.command.steps_size());
  }
}

void BindOutput(OutputPlan plan, int group_end, Catalogue& catalogue, Job& job) {
  StepGroup& group = job.groups.back();
  const int step = group.end() - 1;
  internal::StepCommand& command = *group.command.mutable_steps()->rbegin();
  const int index = command.outputs_size();
  Matrix* matrix = nullptr;
  if (plan.needs_id(group_end)) {
    const Visibility unlisted = plan.outlives_job() ? Visibility::kLingering : Visibility::kHidden;
    const Visibility visibility = plan.kept ? Visibility::kListed : unlisted;
    matrix = &catalogue.Add({.owner = job.owner,
                             .spec = plan.spec,
                             .bytes = plan.bytes,
                             .naming = std::move(plan.naming),
                             .vector = plan.vector,
                             .visibility = visibility,
                             .session_id = job.session_id});
    group.outputs.push_back({step, index, matrix});
  }
  if (plan.outlives_job()) {
    job.lasting.push_back(matrix);
    job.temporary_bytes -= plan.bytes;
  }
  if (plan.download) {
    job.results.push_back({step, index, plan.spec, plan.return_inline ? nullptr : matrix});
    if (!plan.return_inline) ++matrix->pins;
  }
  internal::StepOutput& output = *command.add_outputs();
  output.set_id(matrix ? matrix->id : 0);
  output.set_return_inline(plan.return_inline);
  v1::Matrix& description = *job.status.mutable_steps(step)->add_outputs();
  if (plan.kept) {
    description = Describe(*matrix);
  } else {
    *description.mutable_spec() = ToProto(plan.spec);
    description.set_vector(plan.vector);
  }
}

void BindStep(PlannedStep& planned, int group_end, Catalogue& catalogue, Job& job) {
  StepGroup& group = job.groups.back();
  for (v1::Operand* operand : planned.operands) BindOperand(*operand, catalogue, job);
  internal::StepCommand& command = *group.command.add_steps();
  v1::StepStatus& status = *job.status.add_steps();
  if (!planned.refusal.ok()) return SetError(planned.refusal, status);
  group.changes_history |= VersionBeforeChange(planned.step).has_value();
  command.set_untimed(job.is_batch() && planned.plan.predicted_seconds() < kLeastTimedSeconds &&
                      planned.plan.bytes_moved() == 0 && !MustRunAlone(planned));
  *status.mutable_plan() = planned.plan;
  *command.mutable_plan() = std::move(planned.plan);
  *command.mutable_step() = std::move(planned.step);
  for (OutputPlan& output : planned.outputs)
    BindOutput(std::move(output), group_end, catalogue, job);
}

// Keeps the pins of the inputs that no step reads any more, because `Job::awaited` may name them.
void SetAsideIdleInputs(StepGroup& group) {
  absl::flat_hash_set<uint64_t> read;
  for (int step = group.first; step < group.end(); ++step) {
    for (const v1::Operand* operand : MutableOperands(group.step(step))) read.insert(operand->id());
  }
  std::erase_if(group.inputs, [&](Matrix* input) {
    if (!read.contains(input->id)) group.idle_inputs.push_back(input);
    return !read.contains(input->id);
  });
}

}  // namespace

void Job::NoteProgress(double running_share) {
  status.set_progress(std::min(1.0, std::max(status.progress(), finished_share + running_share)));
}

absl::Status Job::OutputError() const {
  absl::Status error = ToStatus(status.error());
  // A chain of dependants passes on the first cause, so that messages do not grow along it.
  if (error.message().starts_with("job ")) return error;
  return Prefixed(absl::StrCat("job ", status.id(), " failed: "), error);
}

void ListOperations(v1::Job& job) {
  constexpr int kMaxOperations = 8;
  auto& listed = *job.mutable_operations();
  for (const v1::StepStatus& step : job.steps()) {
    if (listed.size() == kMaxOperations) return;
    const std::string& operation = step.plan().operation();
    if (!operation.empty() && std::find(listed.begin(), listed.end(), operation) == listed.end()) {
      job.add_operations(operation);
    }
  }
}

void BindJob(JobPlan plan, v1::ElementOrder result_order, Catalogue& catalogue, Job& job) {
  double work = 0;
  for (const PlannedStep& planned : plan.steps) work += Work(planned.plan);
  job.temporary_bytes = plan.peak_bytes;
  job.groups.reserve(plan.groups.size());
  for (int step = 0; const PlannedGroup& planned : plan.groups) {
    StepGroup& group = job.groups.emplace_back();
    group.first = step;
    group.claim_bytes = planned.claim_bytes;
    group.command.set_inline_order(result_order);
    group.command.set_data_folder(job.owner);
    for (; step < planned.end; ++step) {
      group.share += Work(plan.steps[step].plan) / work;
      BindStep(plan.steps[step], planned.end, catalogue, job);
    }
    std::ranges::sort(group.inputs, {}, &Matrix::id);
    group.inputs.erase(std::ranges::unique(group.inputs).begin(), group.inputs.end());
    for (Matrix* input : group.inputs) ++input->pins;
  }
  job.temporary_bytes = std::max<int64_t>(0, job.temporary_bytes);
}

JobResult InlineSource(const v1::Job& batch, const Fetched& asked) {
  const v1::MatrixSpec& spec = batch.steps(asked.step).outputs(asked.output).spec();
  const bool gathered = spec.layout() != v1::LAYOUT_REPLICATED;
  return {gathered ? batch.steps_size() - 1 : asked.step, gathered ? 0 : asked.output,
          FromProto(spec, PoolShape()).value_or(MatrixSpec())};
}

absl::Status RecordStep(int index, internal::StepDone& answer, Job& job) {
  for (JobResult& result : std::ranges::equal_range(job.results, index, {}, &JobResult::step)) {
    if (result.matrix != nullptr) continue;
    for (internal::InlineResult& returned : *answer.mutable_results()) {
      if (returned.output() == result.output) result.data = std::move(*returned.mutable_data());
    }
    if (std::ssize(result.data) != result.spec.shape.elements() * SizeOf(result.spec.type)) {
      return absl::InternalError(absl::StrCat("rank 0 returned ", result.data.size(),
                                              " bytes for a ", ToString(result.spec.shape),
                                              " result"));
    }
    if (job.fetched.step >= 0) job.fetched.elements = std::move(result.data);
  }
  v1::StepStatus& status = *job.status.mutable_steps(index);
  const v1::StepPlan& plan = status.plan();
  v1::StepReport& report = *status.mutable_report() = std::move(*answer.mutable_report());
  report.set_operation(plan.operation());
  if (report.algorithm().empty()) report.set_algorithm(plan.algorithm());
  report.set_grid_rows(plan.grid_rows());
  report.set_grid_cols(plan.grid_cols());
  report.set_grid_layers(plan.grid_layers());
  if (report.precision().empty()) report.set_precision(Precision().name());
  if (report.precision_note().empty()) report.set_precision_note(plan.precision_note());
  if (report.seconds() > 0) report.set_flops_per_second(plan.flops() / report.seconds());
  return absl::OkStatus();
}

bool FailSteps(absl::FunctionRef<absl::Status(int step)> outcome, Catalogue& catalogue,
               StepGroup& group, Job& job) {
  const bool input_failed = std::ranges::any_of(group.inputs, &Matrix::failed);
  const auto operand_error = [&](int step) {
    absl::Status error;
    for (const v1::Operand* operand : MutableOperands(group.step(step))) {
      if (operand->has_id()) error.Update(catalogue.Record(operand->id())->error);
      if (!operand->has_step_output()) continue;
      error.Update(ToStatus(job.status.steps(group.first + operand->step_output().step()).error()));
    }
    return error;
  };
  bool any = false;
  for (int step = group.first; step < group.end(); ++step) {
    v1::StepStatus& status = *job.status.mutable_steps(step);
    if (status.has_error()) continue;
    absl::Status error = input_failed || any ? operand_error(step) : absl::OkStatus();
    if (error.ok()) error = outcome(step);
    if (error.ok()) continue;
    any = true;
    SetError(error, status);
    group.step(step).Clear();
    for (const GroupOutput& output :
         std::ranges::equal_range(group.outputs, step, {}, &GroupOutput::step)) {
      catalogue.MarkFailed(*output.matrix, error);
      v1::Matrix& description = *status.mutable_outputs(output.index);
      if (description.id() != 0) description.set_state(v1::MATRIX_STATE_FAILED);
    }
  }
  if (any) SetAsideIdleInputs(group);
  return any;
}

}  // namespace tilewise::server
