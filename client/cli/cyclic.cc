// `tilewise cyclic ROUTINE`.
#include "client/cpp/cyclic.h"

#include "client/cli/commands.h"
#include "client/cli/computation.h"
#include "core/status_macros.h"

namespace tilewise::cli {
namespace {

struct Routine {
  CyclicRoutine routine;
  const char* name;
  const char* help;
};

constexpr Routine kRoutines[] = {
    {CyclicRoutine::kAxpby, "axpby", "y[w] = alpha x[w] + beta y[w]"},
    {CyclicRoutine::kDmv, "dmv", "y[w] = alpha op(A[w]) x[w] + beta y[w], for a vector A"},
    {CyclicRoutine::kDsv, "dsv", "y[w] = x[w] / op(A[w]), for a vector A"},
    {CyclicRoutine::kTrsv, "trsv", "Solve op(triu(A[w,w])) y[w] = x[w]"},
    {CyclicRoutine::kGemv, "gemv", "y[w] = alpha op(A[w,w]) x[w] + beta y[w]"},
    {CyclicRoutine::kHemv, "hemv", "As gemv, for the Hermitian matrix of triu(A[w,w])"},
};

absl::StatusOr<std::vector<Step>> Steps(CyclicRoutine routine, const Arguments& arguments,
                                        const Inputs& inputs) {
  CyclicArguments call{.x = inputs.at("X"), .adjoint = arguments.Has("--adjoint")};
  if (inputs.contains("A")) call.a = inputs.at("A");
  if (inputs.contains("--y")) call.y = inputs.at("--y");
  ASSIGN_OR_RETURN(call.oldest, arguments.Integer("--oldest", 0));
  ASSIGN_OR_RETURN(call.next, arguments.Integer("--next", 0));
  if (!Divides(routine)) {
    ASSIGN_OR_RETURN(call.alpha, arguments.Number("--alpha", 1));
    ASSIGN_OR_RETURN(call.beta, arguments.Number("--beta", 0));
  }
  return std::vector{CyclicStep(routine, call)};
}

Computation ComputationOf(const Routine& routine) {
  Computation computation{.name = routine.name,
                          .help = routine.help,
                          .inputs = {MatrixOption("X", "A row for each slot", true),
                                     MatrixOption("--y", "The old y; zeros by default")},
                          .outputs = {{MatrixOption("-o,--output", "Where the new y goes", true)}},
                          .options = {{"--oldest", "The window's first logical index", "I", true},
                                      {"--next", "One past its last", "I", true}},
                          .steps = std::bind_front(Steps, routine.routine)};
  if (routine.routine != CyclicRoutine::kAxpby) {
    computation.inputs.insert(computation.inputs.begin(),
                              MatrixOption("A", "The ring's matrix or vector", true));
    computation.options.push_back(FlagOption("--adjoint", "op is the adjoint"));
  }
  if (!Divides(routine.routine)) {
    computation.coefficients = {{"--alpha", "1 by default", "X"}, {"--beta", "0 by default", "X"}};
  }
  return computation;
}

}  // namespace

Command CyclicCommand(bool plan_only) {
  Command command = {"cyclic", "BLAS on the window w of a ring, where index i is in slot i mod m"};
  for (const Routine& routine : kRoutines) {
    command.subcommands.push_back(
        (plan_only ? PlanCommand : ComputeCommand)(ComputationOf(routine)));
  }
  return command;
}

}  // namespace tilewise::cli
