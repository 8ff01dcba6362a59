// What the computing commands share. Such a command declares its matrices and gives its steps, and
// gets files, "@name", type promotion, a private pool, --json and `tilewise plan` from here.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "client/cli/command.h"
#include "client/cpp/step.h"

namespace tilewise::cli {

// The inputs that were given, by their options' keys, all in one type.
using Inputs = std::map<std::string, Operand>;

struct Computation {
  // Which output of which step an option stores. One that the user leaves out is dropped.
  struct Output {
    Option option;
    int position = 0;
    // The last step if unset.
    std::optional<int> step;
  };

  std::string name;
  std::string help;
  Options inputs;
  std::vector<Output> outputs;
  // Numbers such as --alpha. A complex one makes the inputs complex.
  Options coefficients;
  Options options;
  std::function<absl::StatusOr<std::vector<Step>>(const Arguments&, const Inputs&)> steps;
};

// `tilewise NAME`.
Command ComputeCommand(const Computation& computation);
// `tilewise plan NAME`.
Command PlanCommand(const Computation& computation);

// An option whose value is n, t or c, as in BLAS.
Option OpOption(std::string name, std::string_view matrix);
Op ParseOp(const Arguments& arguments, const std::string& key);

// Makes a computation a command of the program, and of `tilewise plan`. Call it before main(), as
// in
//   const bool kRegistered = AddComputation(MultiplyComputation);
bool AddComputation(Computation (*describe)());
// Those that were added, sorted by name.
std::vector<Computation> Computations();

}  // namespace tilewise::cli
