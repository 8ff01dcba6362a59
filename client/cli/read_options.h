// The options of every command that reads matrix files.
#pragma once

#include "client/cli/command.h"
#include "client/cpp/files.h"

namespace tilewise::cli {

Options TextFileOptions();
// In a command with several `inputs`, "--columns A=x,y" applies only if `input` is A.
absl::StatusOr<ReadOptions> ParseReadOptions(const Arguments& arguments, const Options& inputs = {},
                                             const std::string& input = "");
// A whole number is a position, unless it was in quotes.
TableColumn ParseColumn(const std::string& text, bool quoted);
void PrintNotes(const MatrixFileInfo& info);
// Also reads a pipe, and prints the file's notes.
absl::StatusOr<std::shared_ptr<MatrixFile>> OpenFile(const std::string& pattern,
                                                     const ReadOptions& options);

// --type, which takes the types that linear algebra does.
Option TypeOption(std::string help);
std::optional<ScalarType> ParseType(std::string_view name);

}  // namespace tilewise::cli
