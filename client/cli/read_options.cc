#include "client/cli/read_options.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/cli/pipes.h"
#include "client/cli/terminal.h"
#include "core/status_macros.h"

namespace tilewise::cli {
namespace {

// Commas separate the columns, except within quotes.
absl::Status AppendColumns(const std::string& key, std::string_view list,
                           std::vector<TableColumn>& columns) {
  absl::Status wrong = absl::InvalidArgumentError(absl::StrCat(
      key, " is '", list, "' but must be names or positions with commas between them"));
  std::string item;
  bool quoted = false;
  bool within_quotes = false;
  for (const char c : absl::StrCat(list, ",")) {
    if (c == '"') {
      quoted = true;
      within_quotes = !within_quotes;
    } else if (c != ',' || within_quotes) {
      item += c;
    } else {
      absl::StripAsciiWhitespace(&item);
      if (item.empty() && !quoted) return wrong;
      columns.push_back(ParseColumn(std::exchange(item, {}), std::exchange(quoted, false)));
    }
  }
  return within_quotes ? wrong : absl::OkStatus();
}

absl::StatusOr<std::vector<TableColumn>> ParseColumns(const Arguments& arguments,
                                                      const std::string& key, const Options& inputs,
                                                      const std::string& input) {
  std::vector<TableColumn> columns;
  for (const std::string& text : arguments.List(key)) {
    std::string_view list = text;
    const auto target = std::ranges::find_if(inputs, [&](const Option& option) {
      return absl::ConsumePrefix(&list, absl::StrCat(absl::StripPrefix(option.key(), "--"), "="));
    });
    if (target != inputs.end() && target->key() != input) continue;
    RETURN_IF_ERROR(AppendColumns(key, list, columns));
  }
  return columns;
}

}  // namespace

Options TextFileOptions() {
  return {
      {"--separator", "Between the cells of a CSV file: one character, 'tab' or 'space'", "CHAR"},
      {.names = "--decimal", .help = "The decimal mark of a CSV file", .choices = {".", ","}},
      {"--skip-rows", "The lines above the numbers of a CSV file", "N"},
      {"--columns", "Read only these columns: names, or positions from 0", "COLUMN,...", false,
       Option::Kind::kRepeated},
      {"--exclude", "Leave these columns out", "COLUMN,...", false, Option::Kind::kRepeated},
      {.names = "--missing", .help = "What a missing cell becomes", .choices = {"error", "nan"}},
  };
}

TableColumn ParseColumn(const std::string& text, bool quoted) {
  Index position = 0;
  if (!quoted && absl::SimpleAtoi(text, &position)) return position;
  return text;
}

absl::StatusOr<ReadOptions> ParseReadOptions(const Arguments& arguments, const Options& inputs,
                                             const std::string& input) {
  ReadOptions options = {.style = OptionStyle::kFlag};
  ASSIGN_OR_RETURN(options.columns, ParseColumns(arguments, "--columns", inputs, input));
  ASSIGN_OR_RETURN(options.exclude, ParseColumns(arguments, "--exclude", inputs, input));
  if (arguments.Text("--missing") == "nan") options.missing = MissingCells::kNan;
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
  std::shared_ptr<MatrixFile> file;
  if (IsPipe(pattern)) {
    ASSIGN_OR_RETURN(std::vector<MatrixInput> inputs, FindInputs(pattern));
    ASSIGN_OR_RETURN(file, MatrixFile::OpenInputs(std::move(inputs), options));
  } else {
    ASSIGN_OR_RETURN(file, MatrixFile::Open(pattern, options));
  }
  PrintNotes(file->info());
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
