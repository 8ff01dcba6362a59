#include "server/jobs/job.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/plan/plan.h"
#include "core/plan/step_traits.h"
#include "core/wire.h"

namespace tilewise::server {
namespace {

// Steps without arithmetic still count for something.
double Work(const v1::StepPlan& plan) {
  return plan.flops() + static_cast<double>(plan.output_bytes_per_rank()) + 1;
}

void BindOperands(Catalogue& catalogue, Job& job, JobStep& step) {
  for (v1::Operand* operand : MutableOperands(*step.command.mutable_step())) {
    Matrix* input = nullptr;
    if (operand->has_step_output()) {
      input = job.steps[operand->step_output().step()].outputs[operand->step_output().output()];
      operand->set_id(input->id);
    } else if (operand->has_id()) {
      input = *catalogue.Find(job.owner, operand->id());
      if (input->awaits_its_step()) job.awaited.push_back(input);
    } else {
      continue;
    }
    ++input->pins;
    step.inputs.push_back(input);
  }
}

void BindOutput(OutputPlan plan, Catalogue& catalogue, Job& job, v1::Matrix& description) {
  JobStep& step = job.steps.back();
  Matrix* matrix = nullptr;
  if (plan.needs_id()) {
    const Visibility unlisted = plan.outlives_job() ? Visibility::kLingering : Visibility::kHidden;
    const Visibility visibility = plan.kept ? Visibility::kListed : unlisted;
    matrix = &catalogue.Add({.owner = job.owner,
                             .spec = plan.spec,
                             .bytes = plan.bytes,
                             .naming = std::move(plan.naming),
                             .vector = plan.vector,
                             .visibility = visibility,
                             .session_id = job.session_id});
  }
  if (plan.outlives_job()) {
    job.lasting.push_back(matrix);
    job.temporary_bytes -= plan.bytes;
  }
  if (plan.download) {
    job.results.push_back({static_cast<int>(job.steps.size()) - 1,
                           static_cast<int>(step.outputs.size()), plan.spec,
                           plan.return_inline ? nullptr : matrix});
    if (!plan.return_inline) ++matrix->pins;
  }
  step.outputs.push_back(matrix);
  internal::StepOutput& output = *step.command.add_outputs();
  output.set_id(matrix ? matrix->id : 0);
  output.set_return_inline(plan.return_inline);
  if (plan.kept) {
    description = Describe(*matrix);
  } else {
    *description.mutable_spec() = ToProto(plan.spec);
    description.set_vector(plan.vector);
  }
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

void BindJob(JobPlan plan, v1::ElementOrder result_order, Catalogue& catalogue, Job& job) {
  double work = 0;
  for (const PlannedStep& planned : plan.steps) work += Work(planned.plan);
  job.temporary_bytes = plan.peak_bytes;
  job.steps.reserve(plan.steps.size());
  for (PlannedStep& planned : plan.steps) {
    JobStep& step = job.steps.emplace_back();
    v1::StepStatus& status = *job.status.add_steps();
    step.share = Work(planned.plan) / work;
    *status.mutable_plan() = planned.plan;
    *step.command.mutable_plan() = std::move(planned.plan);
    *step.command.mutable_step() = std::move(planned.step);
    step.changes_history = VersionBeforeChange(step.command.step()).has_value();
    step.command.set_inline_order(result_order);
    step.command.set_data_folder(job.owner);
    BindOperands(catalogue, job, step);
    for (OutputPlan& output : planned.outputs) {
      BindOutput(std::move(output), catalogue, job, *status.add_outputs());
    }
  }
}

absl::Status RecordStep(int index, internal::StepDone answer, Job& job) {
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
  job.finished_share += job.steps[index].share;
  job.NoteProgress(0);
  return absl::OkStatus();
}

}  // namespace tilewise::server
