#include "client/cli/computation.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "client/cli/connection.h"
#include "client/cli/planning.h"
#include "client/cli/print.h"
#include "client/cli/read_options.h"
#include "client/cpp/files.h"
#include "core/status_macros.h"

namespace tilewise::cli {
namespace {

enum class Purpose { kCompute, kPlan };

// A computation that is ready to submit, though no element has been read yet.
struct Prepared {
  Session session;
  std::optional<PoolModel> model;
  Inputs inputs;
  std::vector<Step> steps;
};

absl::StatusOr<Inputs> OpenFiles(const Computation& computation, const Arguments& arguments,
                                 Purpose purpose) {
  using Columns = std::vector<TableColumn>;
  std::map<std::tuple<std::string, Columns, Columns>, std::shared_ptr<MatrixFile>> files;
  const std::optional<ScalarType> type = ParseType(arguments.Text("--type"));
  Inputs inputs;
  for (const Option& input : computation.inputs) {
    if (!arguments.Has(input.key())) continue;
    const std::string text = arguments.Text(input.key());
    if (IsResident(text)) {
      RETURN_IF_ERROR(RequireServer(arguments, text));
      continue;
    }
    if (const auto stand_in = purpose == Purpose::kPlan ? ParseStandIn(text) : std::nullopt) {
      inputs.emplace(input.key(), *stand_in);
      continue;
    }
    ASSIGN_OR_RETURN(const ReadOptions options,
                     ParseReadOptions(arguments, computation.inputs, input.key()));
    std::shared_ptr<MatrixFile>& file = files[{text, options.columns, options.exclude}];
    if (!file) {
      ASSIGN_OR_RETURN(file, OpenFile(text, options));
    }
    if (type && IsComplex(file->info().type) && !IsComplex(*type)) {
      return absl::InvalidArgumentError(absl::StrCat(text, ": holds complex numbers, which --type ",
                                                     Name(*type), " cannot hold"));
    }
    inputs.emplace(input.key(), Operand(file).As(type.value_or(file->info().type)));
  }
  return inputs;
}

absl::StatusOr<PlanTarget> OpenTarget(const Arguments& arguments, Purpose purpose) {
  if (purpose == Purpose::kPlan) return OpenPlanTarget(arguments);
  ASSIGN_OR_RETURN(Session session, ConnectOrStartPool(arguments));
  return PlanTarget{std::move(session)};
}

absl::StatusOr<Prepared> Prepare(const Computation& computation, const Arguments& arguments,
                                 Purpose purpose) {
  ScalarType type = ScalarType::kFloat32;
  for (const Option& coefficient : computation.coefficients) {
    ASSIGN_OR_RETURN(const Coefficient value, arguments.Number(coefficient.key(), 0));
    if (value.imag() != 0) type = ScalarType::kComplex64;
  }
  ASSIGN_OR_RETURN(Inputs inputs, OpenFiles(computation, arguments, purpose));
  ASSIGN_OR_RETURN(PlanTarget target, OpenTarget(arguments, purpose));
  NamedMatrices named(target.session);
  for (const Option& input : computation.inputs) {
    if (!IsResident(arguments.Text(input.key()))) continue;
    ASSIGN_OR_RETURN(Matrix matrix, named.Find(arguments.Text(input.key())));
    inputs.emplace(input.key(), std::move(matrix));
  }
  for (const auto& [key, input] : inputs) {
    type = Promote(type, IsFloating(*input.type()) ? *input.type() : ScalarType::kFloat64);
  }
  for (auto& [key, input] : inputs) input = input.As(type);
  ASSIGN_OR_RETURN(std::vector<Step> steps, computation.steps(arguments, inputs));
  return Prepared{std::move(target.session), std::move(target.model), std::move(inputs),
                  std::move(steps)};
}

// The service speaks of A and B, so a refusal also says which files those are.
absl::StatusOr<std::vector<StepPlan>> Plan(const Prepared& prepared, const Arguments& arguments) {
  absl::StatusOr<std::vector<StepPlan>> plans =
      prepared.session.Plan(prepared.steps, prepared.model);
  if (!absl::IsInvalidArgument(plans.status())) return plans;
  std::string message(plans.status().message());
  for (const auto& [key, input] : prepared.inputs) {
    absl::StrAppend(&message, "\n", key, " is ", arguments.Text(key), ", ",
                    ToString(*input.shape()));
  }
  return absl::InvalidArgumentError(message);
}

absl::Status Compute(const Computation& computation, const Arguments& arguments) {
  std::vector<Computation::Output> outputs = computation.outputs;
  std::erase_if(outputs, [&](const auto& output) { return !arguments.Has(output.option.key()); });
  if (outputs.empty() && !computation.outputs.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("nothing would be stored; give an output, such as ",
                     computation.outputs.front().option.key()));
  }
  std::set<std::string> places;
  for (const Computation::Output& output : outputs) {
    const std::string destination = arguments.Text(output.option.key());
    RETURN_IF_ERROR(CheckDestination(arguments, destination));
    if (!places.insert(PlaceOf(destination)).second) {
      return absl::InvalidArgumentError(
          absl::StrCat(output.option.key(), ": another output also goes to ", destination));
    }
  }
  ASSIGN_OR_RETURN(const std::optional<absl::Duration> ttl, arguments.Time("--ttl"));
  ASSIGN_OR_RETURN(Prepared prepared, Prepare(computation, arguments, Purpose::kCompute));
  for (Computation::Output& output : outputs) {
    output.step = output.step.value_or(std::ssize(prepared.steps) - 1);
    prepared.steps[*output.step].output(output.position).keep = true;
  }
  RETURN_IF_ERROR(Plan(prepared, arguments).status());

  // Outputs get their names only at the end, so that the job dies with this process.
  ASSIGN_OR_RETURN(const Job job, prepared.session.Submit(prepared.steps));
  ASSIGN_OR_RETURN(const JobInfo finished, job.Wait());
  std::vector<StoredMatrix> stored;
  for (const Computation::Output& output : outputs) {
    const std::string destination = arguments.Text(output.option.key());
    ASSIGN_OR_RETURN(const Matrix matrix, job.Output(*output.step, output.position));
    RETURN_IF_ERROR(Store(matrix, destination, ttl));
    stored.push_back({destination, matrix});
  }
  Printer(arguments).Computed(stored, finished);
  return absl::OkStatus();
}

absl::Status ShowPlan(const Computation& computation, const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Prepared prepared, Prepare(computation, arguments, Purpose::kPlan));
  ASSIGN_OR_RETURN(const std::vector<StepPlan> plans, Plan(prepared, arguments));
  Printer(arguments).Plans(plans);
  return absl::OkStatus();
}

Options AllOptions(const Computation& computation, Purpose purpose) {
  Options outputs;
  for (const Computation::Output& output : computation.outputs) {
    outputs.push_back(output.option);
    outputs.back().required &= purpose == Purpose::kCompute;
  }
  return Join({computation.inputs,
               outputs,
               computation.coefficients,
               computation.options,
               {PrecisionOption(), TimeToLiveOption(), JobTimeoutOption()},
               ServerOptions(),
               purpose == Purpose::kPlan ? PoolModelOptions() : PoolOptions(),
               {TypeOption("The type that files are read as; their own by default")},
               TextFileOptions()});
}

std::vector<Computation (*)()>& Registered() {
  static auto* const list = new std::vector<Computation (*)()>;
  return *list;
}

}  // namespace

bool AddComputation(Computation (*describe)()) {
  Registered().push_back(describe);
  return true;
}

std::vector<Computation> Computations() {
  std::vector<Computation> all;
  for (const auto describe : Registered()) all.push_back(describe());
  std::ranges::sort(all, {}, &Computation::name);
  return all;
}

Command ComputeCommand(const Computation& computation) {
  return {computation.name, computation.help, AllOptions(computation, Purpose::kCompute),
          std::bind_front(Compute, computation)};
}

Command PlanCommand(const Computation& computation) {
  return {computation.name, computation.help, AllOptions(computation, Purpose::kPlan),
          std::bind_front(ShowPlan, computation)};
}

Option OpOption(std::string name, std::string_view matrix) {
  return {
      .names = std::move(name),
      .help = absl::StrCat("Use ", matrix, " as it is, its transpose or its conjugate transpose"),
      .choices = {"n", "t", "c"}};
}

Op ParseOp(const Arguments& arguments, const std::string& key) {
  if (arguments.Text(key) == "t") return Op::kTranspose;
  return arguments.Text(key) == "c" ? Op::kAdjoint : Op::kNone;
}

}  // namespace tilewise::cli
