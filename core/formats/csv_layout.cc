#include "core/formats/csv_layout.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/formats/csv_cells.h"
#include "core/formats/csv_comments.h"
#include "core/formats/csv_header.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

// The comma comes after the marks that leave it free to be a decimal comma.
constexpr std::string_view kSeparators = ";\t|, ";

// The first lines that have something in a cell.
struct Sample {
  std::vector<CsvLine> lines;
  // So many of them are the last of those that the user skips. They may still name the columns.
  size_t skipped = 0;
  bool whole_file = false;
};

absl::StatusOr<Sample> ReadSample(TextFile& text, Index skip) {
  constexpr size_t kFewestLines = 4;
  constexpr size_t kMostLines = 1000;
  constexpr size_t kEnoughBytes = 1 << 18;
  constexpr size_t kSkippedLinesKept = 3;
  Sample sample;
  size_t bytes = 0;
  const auto enough = [&] {
    const size_t count = sample.lines.size() - sample.skipped;
    return count == kMostLines || bytes > (count < kFewestLines ? kMaxLineBytes : kEnoughBytes);
  };
  while (!enough()) {
    ASSIGN_OR_RETURN(const std::optional<std::string_view> line, text.NextLine());
    sample.whole_file = !line;
    if (!line) break;
    if (line->find_first_not_of(" \t\r\",;|") == line->npos) continue;
    if (text.line_number() > skip) {
      bytes += line->size();
    } else {
      if (sample.skipped > 0 && sample.lines.back().text.size() > kEnoughBytes)
        sample.lines.clear();
      if (sample.lines.size() == kSkippedLinesKept) sample.lines.erase(sample.lines.begin());
      sample.skipped = sample.lines.size() + 1;
    }
    sample.lines.push_back({text.line_number(), std::string(*line)});
  }
  return sample;
}

// The first separator that splits a line into numbers. Failing that, the likeliest one.
char FindSeparator(CsvLines sample, bool named_tsv) {
  for (const CsvLine& line : sample) {
    for (const char separator : kSeparators) {
      if (!absl::StrContains(line.text, separator) && !(named_tsv && separator == '\t')) continue;
      const Cells cells = SplitCells(line.text, separator);
      // Blanks around a line do not separate anything.
      const bool splits = FilledWidth(cells) > 1 || (separator != ' ' && separator != '\t') ||
                          (named_tsv && separator == '\t');
      if (splits && AllNumbers(cells)) return separator;
    }
  }
  const std::string_view last = absl::StripAsciiWhitespace(sample.back().text);
  for (const char separator : kSeparators) {
    // The row may start with its name.
    const Cells cells = SplitCells(last, separator);
    if (cells.size() > 1 && !absl::StrContains(cells[0], '"') &&
        AllNumbers({cells.begin() + 1, cells.end()})) {
      return separator;
    }
  }
  for (const char separator : kSeparators) {
    if (absl::StrContains(last, separator)) return separator;
  }
  return ',';
}

char ChooseSeparator(const std::string& name, CsvLines sample, const ReadOptions& options) {
  if (options.separator) return *options.separator;
  const char found = FindSeparator(sample, PlainName(name).ends_with(".tsv"));
  // A comma that marks decimals can separate cells only where they are quoted.
  const std::string& last = sample.back().text;
  const bool one_column = found == ',' && options.decimal == ',' && ParseCell(last, ',', true);
  return one_column ? ';' : found;
}

// Rows of separators count as missing cells from here on.
Index FindBodyLine(CsvLines above, const CsvLayout& layout, const ReadOptions& options) {
  if (options.skip_rows) return *options.skip_rows + 1;
  if (above.empty()) return 1;
  // A spreadsheet pads a title with separators, and so too the empty rows below it.
  const bool padded_title =
      layout.columns.names.empty() && above.back().text.ends_with(layout.separator);
  return padded_title ? layout.first_line : above.back().number + 1;
}

std::vector<std::string> Notes(const std::string& name, const CsvLayout& layout,
                               const ReadOptions& options) {
  std::vector<std::string> notes;
  if (layout.first_line > 1) {
    notes.push_back(absl::StrCat(name, ": skipped ", Count(layout.first_line - 1, "row"),
                                 " above the numbers"));
  }
  if (layout.columns.source == ColumnNames::Source::kNumberedHeader && layout.index_cols == 0) {
    const Index header_line = layout.body_line - 1;
    absl::StrAppend(&notes.back(), ", as line ", header_line, " numbers the columns; ",
                    SkipRowsOption(options, header_line - 1), " keeps it as a row");
  }
  if (layout.index_cols > 0) {
    notes.push_back(absl::StrCat(name, ": skipped ", Count(layout.index_cols, "column"),
                                 " of row names, for which the header has no name"));
  }
  return notes;
}

}  // namespace

absl::StatusOr<CsvLayout> FindCsvLayout(TextFile& text, ReadOptions options) {
  const std::string name = text.name();
  ASSIGN_OR_RETURN(const std::optional<Index> octave_lines, CheckLeadingComments(text));
  if (!options.skip_rows) options.skip_rows = octave_lines;
  RETURN_IF_ERROR(text.Rewind());
  ASSIGN_OR_RETURN(const Sample sample, ReadSample(text, options.skip_rows.value_or(0)));
  const CsvLines lines = sample.lines;
  CsvLines rows = lines.subspan(sample.skipped);
  CsvLayout layout;
  if (!rows.empty()) {
    layout.separator = ChooseSeparator(name, rows, options);
    if (!options.skip_rows) rows = SkipWords(rows, layout.separator);
  }
  if (rows.empty()) {
    if (sample.whole_file) return absl::InvalidArgumentError(name + ": holds no numbers");
    return absl::InvalidArgumentError(
        absl::StrCat(name, ": holds no numbers in its first ", Count(lines.back().number, "line"),
                     "; if they start later, give the lines above them with ",
                     OptionName(options, "skip_rows")));
  }
  if (std::ssize(SplitCells(rows[0].text, layout.separator)) > kMaxCsvColumns) {
    return TextError{rows[0].number, kMaxCsvColumns + 1,
                     absl::StrCat("a row can have at most ", kMaxCsvColumns, " cells")}
        .In(name);
  }
  ASSIGN_OR_RETURN(CsvHeader header, FindCsvHeader(name, lines.first(lines.size() - rows.size()),
                                                   rows, layout.separator, options));
  layout.first_line = header.rows[0].number;
  layout.index_cols = header.index_cols;
  layout.cols = header.width - header.index_cols;
  if (layout.cols == 0) return TextError{layout.first_line, 1, "the cell is empty"}.In(name);
  layout.columns = std::move(header.columns);
  layout.body_line = FindBodyLine(lines.first(lines.size() - header.rows.size()), layout, options);
  layout.columns.lines_above = layout.body_line - 1;
  layout.notes = Notes(name, layout, options);
  return layout;
}

}  // namespace tilewise
