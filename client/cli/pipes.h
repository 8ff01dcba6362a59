// Lets commands read pipes and write matrices to standard output.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/formats/matrix_input.h"

namespace tilewise::cli {

// "-" for standard input, or the path of a pipe.
bool IsPipe(const std::string& source);

// The files that a source stands for. A pipe is copied to a scratch file when it is first named,
// because a table is read twice, and several inputs may name it. For one thread.
absl::StatusOr<std::vector<MatrixInput>> FindInputs(const std::string& source);

// If a matrix is to go to standard output, sends all that is printed to standard error.
void ReserveStandardOutput(const std::string& destination);

// Makes a write to a closed pipe fail, so that the command can clean up before it ends.
void SurviveClosedPipes();
// Ends the process as SIGPIPE does, with no message, if that is why the command failed.
void EndIfPipeClosed(const absl::Status& status);

}  // namespace tilewise::cli
