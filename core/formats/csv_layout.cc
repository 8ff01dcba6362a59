#include "core/formats/csv_layout.h"

#include <algorithm>
#include <span>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/formats/csv_cells.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

// The comma comes after the marks that leave it free to be a decimal comma.
constexpr std::string_view kSeparators = ";\t|, ";
constexpr size_t kSampleLines = 1000;
constexpr size_t kSampleBytes = 1 << 18;

struct Line {
  Index number;
  std::string text;
};
using Lines = std::span<const Line>;
using Cells = std::vector<std::string_view>;

absl::StatusOr<std::vector<Line>> ReadSample(TextFile& text, Index skip) {
  constexpr size_t kFewestLines = 4;
  std::vector<Line> sample;
  size_t bytes = 0;
  while (sample.size() < kSampleLines && (bytes < kSampleBytes || sample.size() < kFewestLines)) {
    ASSIGN_OR_RETURN(const std::optional<std::string_view> line, text.NextLine());
    if (!line) break;
    if (text.line_number() <= skip || line->find_first_not_of(" \t\",;|") == line->npos) continue;
    sample.push_back({text.line_number(), std::string(*line)});
    bytes += line->size();
  }
  return sample;
}

bool IsNumber(std::string_view cell) {
  return ParseCell(cell, '.', true) || ParseCell(cell, ',', true);
}

// A number, a damaged number, or what programs write for a missing one: not a column's name.
bool IsMeantAsNumber(std::string_view cell) {
  constexpr std::string_view kMissing[] = {"na", "n/a", "null", "none", "#n/a"};
  const size_t start = cell.find_first_not_of("+-.,($\"\xE2\x88\x92");
  return IsNumber(cell) || (start != cell.npos && absl::ascii_isdigit(cell[start])) ||
         (cell.starts_with('#') && cell.ends_with('!')) ||
         std::ranges::find(kMissing, absl::AsciiStrToLower(cell)) != std::end(kMissing);
}

bool AllNumbers(const Cells& cells) {
  return FilledWidth(cells) > 0 &&
         std::ranges::all_of(cells, [](auto cell) { return cell.empty() || IsNumber(cell); });
}

// The first separator that splits a line into numbers. Failing that, the likeliest one.
char FindSeparator(Lines sample, bool named_tsv) {
  for (const Line& line : sample) {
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
    if (absl::StrContains(last, separator)) return separator;
  }
  return ',';
}

// Skips titles and headers, but not a row of numbers with a flaw in it: that must be reported.
Lines SkipPreamble(Lines sample, char separator) {
  const auto numbers = std::ranges::find_if(
      sample, [&](const Line& line) { return AllNumbers(SplitCells(line.text, separator)); });
  const Index width =
      FilledWidth(SplitCells((numbers == sample.end() ? sample.back() : *numbers).text, separator));
  const auto first = std::find_if(sample.begin(), numbers, [&](const Line& line) {
    if (line.text.starts_with("# ")) return false;
    const Cells cells = SplitCells(line.text, separator);
    // Words that blanks separate are a title unless they start like a row.
    if (FilledWidth(cells) != width)
      return (cells.size() > 1 && std::ranges::all_of(cells, IsMeantAsNumber)) ||
             (IsNumber(cells[0]) && separator != ' ');
    return separator == ' ' ? IsMeantAsNumber(cells[0]) || IsMeantAsNumber(cells.back())
                            : std::ranges::any_of(cells, IsMeantAsNumber);
  });
  return {first, sample.end()};
}

absl::StatusOr<char> FindDecimal(const std::string& name, Lines rows, char separator) {
  std::optional<TextError> doubt;
  for (const Line& line : rows) {
    Index column = 0;
    for (const std::string_view cell : SplitCells(line.text, separator)) {
      ++column;
      const size_t mark = cell.find_last_of(".,");
      if (mark == cell.npos) continue;
      if (cell[mark] == '.' || !HasThousands(cell, ',')) return cell[mark];
      if (doubt) continue;
      doubt = {
          line.number, column,
          absl::StrCat("the comma in ", Quoted(cell),
                       " may mark decimals or thousands; name the decimal mark with --decimal")};
    }
  }
  if (!doubt) return '.';
  // Spreadsheets write semicolons where the comma is the decimal mark.
  if (separator == ';') return ',';
  return doubt->In(name);
}

// Separators at the end of a row add no column, unless the header or another row fills it.
Index FindWidth(Lines header_and_rows, const Cells& first_row, char separator) {
  Index width = FilledWidth(first_row);
  for (const Line& line : header_and_rows) {
    if (width == std::ssize(first_row)) break;
    width = std::clamp(FilledWidth(SplitCells(line.text, separator)), width, std::ssize(first_row));
  }
  return width;
}

bool CountsFromZero(const Cells& cells) {
  Index next = 0;
  return std::ranges::all_of(cells, [&](auto cell) { return cell == absl::StrCat(next++); });
}

// Points out readings that are the usual ones, but may not be what the file's writer meant.
std::optional<std::string> Caution(const CsvLayout& layout, const ReadOptions& options,
                                   const Line* header, Lines rows) {
  if (header == nullptr) {
    if (options.skip_rows || layout.cols < 3) return std::nullopt;
    if (!CountsFromZero(SplitCells(rows[0].text, layout.separator))) return std::nullopt;
    return absl::StrCat("read line ", layout.first_line,
                        " (0, 1, 2, ...) as numbers; if it is a header, pass --skip-rows ",
                        layout.first_line);
  }
  const Cells names = SplitCells(header->text, layout.separator);
  if (FilledWidth(names) == layout.cols && names[0].empty()) {
    return "read the first column as numbers, although it has no name and may be a row index";
  }
  const auto whole_numbers = [](const Line& line) {
    return line.text.find_first_not_of("-0123456789,") == std::string::npos;
  };
  if (!options.separator && layout.separator == ',' && layout.cols == 2 && names.size() == 1 &&
      std::ranges::all_of(rows, whole_numbers)) {
    return "read two columns; for one column with decimal commas, pass --separator ';'";
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<CsvLayout> FindCsvLayout(TextFile& text, const ReadOptions& options) {
  const std::string& name = text.name();
  ASSIGN_OR_RETURN(const std::vector<Line> sample, ReadSample(text, options.skip_rows.value_or(0)));
  if (sample.empty()) return absl::InvalidArgumentError(absl::StrCat(name, ": holds no numbers"));
  CsvLayout layout;
  layout.separator = options.separator ? *options.separator
                                       : FindSeparator(sample, PlainName(name).ends_with(".tsv"));
  const Lines rows = options.skip_rows ? Lines(sample) : SkipPreamble(sample, layout.separator);
  if (rows.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(name, ": holds no numbers in its first ",
                                                   Count(sample.back().number, "line"),
                                                   "; if they start later, pass --skip-rows"));
  }
  layout.thousands = options.decimal.has_value();
  ASSIGN_OR_RETURN(layout.decimal, options.decimal ? absl::StatusOr<char>(*options.decimal)
                                                   : FindDecimal(name, rows, layout.separator));
  const Line* const header = rows.size() < sample.size() ? rows.data() - 1 : nullptr;
  const Cells first_row = SplitCells(rows[0].text, layout.separator);
  layout.first_line = rows[0].number;
  const bool full_header =
      header && FilledWidth(SplitCells(header->text, layout.separator)) >= FilledWidth(first_row);
  layout.doubtful_first_line = !options.skip_rows && !full_header;
  layout.cols =
      FindWidth(Lines(sample).last(rows.size() + (header ? 1 : 0)), first_row, layout.separator);
  if (std::ssize(first_row) > kMaxCsvColumns) {
    return TextError{layout.first_line, kMaxCsvColumns + 1,
                     absl::StrCat("a row can have at most ", kMaxCsvColumns, " cells")}
        .In(name);
  }
  if (layout.cols == 0) return TextError{layout.first_line, 1, "the cell is empty"}.In(name);
  if (layout.first_line > 1) {
    layout.notes.push_back(absl::StrCat(name, ": skipped ", Count(layout.first_line - 1, "row"),
                                        " above the numbers"));
  }
  if (const std::optional<std::string> caution = Caution(layout, options, header, rows)) {
    layout.notes.push_back(absl::StrCat(name, ": ", *caution));
  }
  return layout;
}

}  // namespace tilewise
