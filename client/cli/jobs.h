// The commands for job files and submitted jobs.
#pragma once

#include <vector>

#include "client/cli/command.h"

namespace tilewise::cli {

// `tilewise run`, `submit`, `wait`, `cancel`, `jobs` and `schema`.
std::vector<Command> JobCommands();
// `tilewise plan run`.
Command PlanJobCommand();
Command SchemaCommand();

}  // namespace tilewise::cli
