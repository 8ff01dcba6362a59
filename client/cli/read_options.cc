#include "client/cli/read_options.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "client/cli/terminal.h"
#include "core/status_macros.h"

namespace tilewise::cli {

Options TextFileOptions() {
  return {
      {"--separator", "Between the cells of a CSV file: one character, 'tab' or 'space'", "CHAR"},
      {.names = "--decimal", .help = "The decimal mark of a CSV file", .choices = {".", ","}},
      {"--skip-rows", "The lines above the numbers of a CSV file", "N"},
  };
}

absl::StatusOr<ReadOptions> ParseReadOptions(const Arguments& arguments) {
  ReadOptions options;
  if (arguments.Has("--separator")) {
    std::string text = arguments.Text("--separator");
    if (text == "tab" || text == "\\t") text = "\t";
    if (text == "space") text = " ";
    if (text.size() != 1) {
      return absl::InvalidArgumentError(
          absl::StrCat("--separator is '", text, "' but must be one character, 'tab' or 'space'"));
    }
    options.separator = text[0];
  }
  if (arguments.Has("--decimal")) options.decimal = arguments.Text("--decimal")[0];
  if (arguments.Has("--skip-rows")) {
    ASSIGN_OR_RETURN(options.skip_rows, arguments.Integer("--skip-rows", 0));
  }
  return options;
}

void PrintNotes(const MatrixFileInfo& info) {
  for (const std::string& note : info.notes) PrintMessage("note", note);
}

absl::StatusOr<std::shared_ptr<MatrixFile>> OpenFile(const std::string& pattern,
                                                     const ReadOptions& options) {
  absl::StatusOr<std::shared_ptr<MatrixFile>> file = MatrixFile::Open(pattern, options);
  if (file.ok()) PrintNotes((*file)->info());
  return file;
}

Option TypeOption(std::string help) {
  Option option = {"--type", std::move(help)};
  for (const ScalarType type : kScalarTypes) option.choices.emplace_back(Name(type));
  return option;
}

std::optional<ScalarType> ParseType(std::string_view name) {
  const auto* const type =
      std::ranges::find(kScalarTypes, name, [](ScalarType each) { return Name(each); });
  return type == std::end(kScalarTypes) ? std::nullopt : std::optional(*type);
}

}  // namespace tilewise::cli
