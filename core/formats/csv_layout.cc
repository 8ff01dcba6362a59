#include "core/formats/csv_layout.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/formats/csv_cells.h"
#include "core/formats/csv_comments.h"
#include "core/formats/csv_first_row.h"
#include "core/formats/csv_header.h"
#include "core/formats/csv_rows.h"
#include "core/formats/csv_separator.h"
#include "core/formats/option_text.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

// The first lines that have something in a cell.
struct Sample {
  std::vector<CsvLine> lines;
  // So many of them are the last of those that the user skips. They may still name the columns.
  size_t skipped = 0;
  bool whole_file = false;
};

// With a separator, the lines of a quoted cell are joined.
absl::StatusOr<Sample> ReadSample(TextFile& text, Index skip, std::optional<char> separator) {
  constexpr size_t kFewestLines = 4;
  constexpr size_t kMostLines = 1000;
  constexpr size_t kEnoughBytes = 1 << 18;
  constexpr size_t kSkippedLinesKept = 3;
  RETURN_IF_ERROR(text.Rewind());
  CsvRows rows(text, separator.value_or(','));
  Sample sample;
  size_t bytes = 0;
  const auto enough = [&] {
    const size_t count = sample.lines.size() - sample.skipped;
    return count == kMostLines || bytes > (count < kFewestLines ? kMaxLineBytes : kEnoughBytes);
  };
  while (!enough()) {
    const Index number = text.line_number() + 1;
    ASSIGN_OR_RETURN(const std::optional<std::string_view> line,
                     separator&& number > skip ? rows.Next() : text.NextLine());
    sample.whole_file = !line;
    if (!line) break;
    if (line->find_first_not_of(" \t\r\",;|") == line->npos) continue;
    if (number > skip) {
      bytes += line->size();
    } else {
      if (sample.skipped > 0 && sample.lines.back().text.size() > kEnoughBytes)
        sample.lines.clear();
      if (sample.lines.size() == kSkippedLinesKept) sample.lines.erase(sample.lines.begin());
      sample.skipped = sample.lines.size() + 1;
    }
    sample.lines.push_back({number, std::string(*line)});
  }
  return sample;
}

// Rows of separators count as missing cells from here on.
Index FindBodyLine(CsvLines above, const CsvLayout& layout, const ReadOptions& options) {
  if (options.skip_rows) return *options.skip_rows + 1;
  if (above.empty()) return 1;
  // A spreadsheet pads a title with separators, and so too the empty rows below it.
  const bool padded_title =
      layout.columns.names.empty() && above.back().text.ends_with(layout.separator);
  return padded_title ? layout.first_line : above.back().last_number() + 1;
}

std::vector<std::string> Notes(const std::string& name, const CsvLayout& layout, Index index_cols,
                               const ReadOptions& options) {
  std::vector<std::string> notes;
  if (layout.first_line > 1) {
    notes.push_back(absl::StrCat(name, ": skipped ", Count(layout.first_line - 1, "row"),
                                 " above the numbers"));
  }
  if (layout.columns.source == ColumnNames::Source::kNumberedHeader && index_cols == 0) {
    const Index header_line = layout.body_line - 1;
    absl::StrAppend(&notes.back(), ", as line ", header_line, " numbers the columns; ",
                    SkipRowsOption(options, header_line - 1), " keeps it as a row");
  }
  if (index_cols > 0 && options.columns.empty()) {
    notes.push_back(absl::StrCat(name, ": skipped ", Count(index_cols, "column"),
                                 " of row names, for which the header has no name"));
  }
  return notes;
}

absl::Status NoNumbers(const std::string& name, const Sample& sample, const CsvLayout& layout,
                       const ReadOptions& options) {
  if (sample.whole_file) {
    const bool header =
        sample.lines.size() == 1 &&
        std::ranges::all_of(SplitCells(sample.lines[0].text, layout.separator), IsWord);
    return absl::InvalidArgumentError(
        absl::StrCat(name, header ? kOnlyAHeader : ": holds no numbers"));
  }
  return absl::InvalidArgumentError(absl::StrCat(
      name, ": holds no numbers in its first ", Count(sample.lines.back().number, "line"),
      "; if they start later, give the lines above them with ", OptionName(options, "skip_rows")));
}

absl::Status PlaceColumns(const std::string& name, const CsvHeader& header,
                          const ReadOptions& options, CsvLayout& layout) {
  layout.names = header.columns.names;
  ASSIGN_OR_RETURN(const std::vector<Index> chosen,
                   ChooseColumns(name, header.width, layout.names, header.index_cols, options));
  if (chosen.empty()) return TextError{layout.first_line, 1, "the cell is empty"}.In(name);
  layout.places = PlacesOf(chosen, header.width);
  layout.cols = std::ssize(chosen);
  layout.columns.source = header.columns.source;
  if (layout.names.empty()) return absl::OkStatus();
  for (const Index at : chosen) layout.columns.names.push_back(layout.names[at]);
  return absl::OkStatus();
}

}  // namespace

bool CsvLayout::IsRow(std::string_view line) const {
  if (!IsEmptyRow(line, separator)) return !IsComment(line);
  // In one column, some programs write a missing cell as a blank line.
  return keeps_missing && (width() == 1 || absl::StrContains(line, '"') ||
                           (separator != ' ' && absl::StrContains(line, separator)));
}

bool CsvLayout::IsComment(std::string_view line) const {
  if (!absl::StripLeadingAsciiWhitespace(line).starts_with('#')) return false;
  // A row may start with #N/A, or with a label such as #12.
  const Cells cells = SplitCells(line, separator);
  if (cells[0].empty() || (IsMissing(cells[0]) && !cells[0].starts_with("# "))) return false;
  return reads(0) || (std::ssize(cells) != width() && FilledWidth(cells) != width());
}

absl::StatusOr<CsvLayout> FindCsvLayout(TextFile& text, ReadOptions options) {
  const std::string name = text.name();
  ASSIGN_OR_RETURN(const std::optional<Index> octave_lines, CheckLeadingComments(text));
  if (!options.skip_rows) options.skip_rows = octave_lines;
  const Index skip = options.skip_rows.value_or(0);
  ASSIGN_OR_RETURN(Sample sample, ReadSample(text, skip, std::nullopt));
  std::vector<CsvLine>& lines = sample.lines;
  CsvLayout layout = {.keeps_missing = options.missing == MissingCells::kNan};
  if (lines.size() == sample.skipped) return NoNumbers(name, sample, layout, options);
  ASSIGN_OR_RETURN(layout.separator,
                   ChooseSeparator(name, CsvLines(lines).subspan(sample.skipped), options));
  const auto has_quote = [](const CsvLine& line) { return absl::StrContains(line.text, '"'); };
  if (std::ranges::any_of(lines, has_quote)) {
    ASSIGN_OR_RETURN(sample, ReadSample(text, skip, layout.separator));
  }
  const size_t first = options.skip_rows
                           ? sample.skipped
                           : lines.size() - FindRows(lines, layout.separator, options).size();
  if (first == lines.size()) return NoNumbers(name, sample, layout, options);
  const auto is_comment = [](const CsvLine& line) { return line.text.starts_with("# "); };
  lines.erase(std::remove_if(std::next(lines.begin(), static_cast<Index>(first) + 1), lines.end(),
                             is_comment),
              lines.end());
  if (std::ssize(SplitCells(lines[first].text, layout.separator)) > kMaxCsvColumns) {
    return TextError{lines[first].number, kMaxCsvColumns + 1,
                     absl::StrCat("a row can have at most ", kMaxCsvColumns, " cells")}
        .In(name);
  }
  const CsvLines all = lines;
  ASSIGN_OR_RETURN(const CsvHeader header, FindCsvHeader(name, all.first(first), all.subspan(first),
                                                         layout.separator, options));
  layout.first_line = header.rows[0].number;
  RETURN_IF_ERROR(PlaceColumns(name, header, options, layout));
  layout.body_line = FindBodyLine(all.first(all.size() - header.rows.size()), layout, options);
  layout.columns.lines_above = layout.body_line - 1;
  layout.notes = Notes(name, layout, header.index_cols, options);
  return layout;
}

}  // namespace tilewise
