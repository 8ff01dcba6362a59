#include "client/cli/job_steps.h"

#include "absl/strings/str_cat.h"
#include "client/cli/connection.h"
#include "client/cli/read_options.h"
#include "client/cpp/blas.h"
#include "client/cpp/files.h"
#include "client/cpp/internal/step_writer.h"
#include "core/plan/plan.h"
#include "core/status_macros.h"

namespace tilewise::cli {
namespace {

Operand Typed(const Operand& operand, const JobFile::Input& input) {
  return input.type ? operand.As(*input.type) : operand;
}

// What the names of a job file stand for.
struct Scope {
  std::map<std::string, Operand> matrices;
  // The SDK has no operand for an L-BFGS history, so it goes by its name on the server.
  std::map<std::string, std::string> histories;
};

absl::Status WriteStep(const v1::Step& message, const Scope& scope, internal::StepWriter& writer) {
  writer.step().MergeFrom(message);
  for (v1::Operand* operand : MutableOperands(writer.step())) {
    const std::string name = operand->name();
    if (scope.histories.contains(name)) {
      operand->set_name(scope.histories.at(name));
    } else {
      RETURN_IF_ERROR(writer.Write(scope.matrices.at(name), operand));
    }
  }
  return absl::OkStatus();
}

// The service knows nothing of the file or its names.
absl::Status Explain(const absl::Status& refusal, const JobFile& file, const Scope& scope) {
  std::string message = absl::StrCat(file.path, ": ", refusal.message());
  for (const auto& [name, input] : file.inputs) {
    if (!absl::IsInvalidArgument(refusal) || !scope.matrices.contains(name)) continue;
    const Operand& matrix = scope.matrices.at(name);
    absl::StrAppend(&message, "\ninputs.", name, " is ", input.source, ", ",
                    ToString(*matrix.shape()), " ", Name(*matrix.type()));
  }
  return {refusal.code(), message};
}

}  // namespace

absl::StatusOr<JobInputs> OpenInputFiles(const JobFile& file) {
  JobInputs inputs;
  for (const auto& [name, input] : file.inputs) {
    if (IsResident(input.source)) continue;
    const auto opened = OpenFile(input.source, input.read_options);
    RETURN_IF_ERROR(file.About("inputs", name, opened.status()));
    inputs.emplace(name, Typed(*opened, input));
  }
  return inputs;
}

absl::StatusOr<PlannedJob> PlanJob(const JobFile& file, JobInputs files, const Session& session,
                                   const std::optional<PoolModel>& model) {
  const auto scope = std::make_shared<Scope>(Scope{std::move(files)});
  NamedMatrices named(session);
  for (const auto& [name, input] : file.inputs) {
    if (!IsResident(input.source)) continue;
    const absl::StatusOr<Matrix> matrix = named.Find(input.source);
    if (absl::IsInvalidArgument(matrix.status())) {
      scope->histories[name] = input.source.substr(1);
      continue;
    }
    RETURN_IF_ERROR(file.About("inputs", name, matrix.status()));
    scope->matrices.emplace(name, Typed(*matrix, input));
  }
  for (const auto& [name, result] : file.results) scope->matrices.emplace(name, result);

  PlannedJob job;
  for (const v1::Step& message : file.steps) {
    job.steps.emplace_back([message, scope](internal::StepWriter& writer) {
      return WriteStep(message, *scope, writer);
    });
  }
  for (const auto& [name, result] : file.results) {
    // Every named result gets options, so that the service refuses one that does not exist.
    OutputOptions& options = job.steps[result.step].output(result.output);
    options.keep = file.outputs.contains(name);
    options.matrix.vector = options.keep && file.outputs.at(name).vector;
  }
  absl::StatusOr<std::vector<StepPlan>> plans = session.Plan(job.steps, model);
  if (!plans.ok()) return Explain(plans.status(), file, *scope);
  job.plans = *std::move(plans);
  for (const auto& [name, output] : file.outputs) {
    const StepOutput& result = file.results.at(name);
    if (job.plans[result.step].outputs[result.output].history_slots > 0 &&
        !IsResident(output.destination)) {
      return file.About("outputs", name,
                        absl::InvalidArgumentError("an L-BFGS history can only go to an @name"));
    }
  }
  return job;
}

void Detach(const JobFile& file, const std::string& prefix, absl::Duration keep,
            std::vector<Step>& steps) {
  bool ends_with_a_name = false;
  for (const auto& [name, output] : file.outputs) {
    const StepOutput& result = file.results.at(name);
    MatrixOptions& options = steps[result.step].output(result.output).matrix;
    const bool resident = IsResident(output.destination);
    options.name = resident ? output.destination.substr(1)
                            : absl::StrCat(prefix, result.step, ".", result.output);
    options.ttl = resident ? output.ttl : keep;
    ends_with_a_name |= result.step + 1 == std::ssize(steps);
  }
  if (ends_with_a_name) return;
  // When a session ends, the service cancels its jobs that have nothing more to name.
  static constexpr double kZero = 0;
  steps.push_back(CopyStep(RowMajor(&kZero, 1, 1)));
  steps.back().output().matrix = {.name = prefix + "end", .ttl = absl::Seconds(1)};
}

}  // namespace tilewise::cli
