// The commands that main.cc offers.
#pragma once

#include "client/cli/command.h"

namespace tilewise::cli {

Command ServeCommand();
Command RecoverCommand();
Command RankCommand();
// Replaces this process with the program `name` from beside it, which parses `arguments` itself.
// Returns only on failure.
absl::Status ExecProgram(const char* name, char** arguments);
Command StatusCommand();
Command DoctorCommand();
Command StopCommand();
Command TraceCommand();

Command PutCommand();
Command GetCommand();
Command ListCommand();
Command HeadCommand();
Command CopyCommand();
Command MoveCommand();
Command RemoveCommand();

Command ConvertCommand();

// `tilewise cyclic`, or `tilewise plan cyclic`.
Command CyclicCommand(bool plan_only);
Command LbfgsCommand();

}  // namespace tilewise::cli
