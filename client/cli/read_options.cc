#include "client/cli/read_options.h"

#include <limits>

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
    ASSIGN_OR_RETURN(options.skip_rows,
                     arguments.Integer("--skip-rows", 0, 0, std::numeric_limits<Index>::max()));
  }
  return options;
}

void PrintNotes(const MatrixFileInfo& info) {
  for (const std::string& note : info.notes) PrintMessage("note", note);
}

}  // namespace tilewise::cli
