// The options of every command that reads matrix files.
#pragma once

#include "client/cli/command.h"
#include "client/cpp/files.h"

namespace tilewise::cli {

Options TextFileOptions();
absl::StatusOr<ReadOptions> ParseReadOptions(const Arguments& arguments);
void PrintNotes(const MatrixFileInfo& info);
// Also prints the file's notes.
absl::StatusOr<std::shared_ptr<MatrixFile>> OpenFile(const std::string& pattern,
                                                     const ReadOptions& options);

// --type, which takes the types that linear algebra does.
Option TypeOption(std::string help);
std::optional<ScalarType> ParseType(std::string_view name);

}  // namespace tilewise::cli
