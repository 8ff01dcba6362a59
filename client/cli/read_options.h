// The options of every command that reads matrix files.
#pragma once

#include "client/cli/command.h"
#include "core/formats/matrix_file.h"

namespace tilewise::cli {

Options TextFileOptions();
absl::StatusOr<ReadOptions> ParseReadOptions(const Arguments& arguments);
void PrintNotes(const MatrixFileInfo& info);

}  // namespace tilewise::cli
