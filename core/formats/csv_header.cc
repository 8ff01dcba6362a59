#include "core/formats/csv_header.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "core/formats/column_choice.h"
#include "core/formats/csv_cells.h"
#include "core/formats/csv_first_row.h"
#include "core/formats/csv_rows.h"
#include "core/formats/option_text.h"
#include "core/formats/text_file.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

using std::ranges::all_of;
using std::ranges::any_of;
using std::ranges::none_of;
using Source = ColumnNames::Source;

// pandas gives an index this name when it reads a file and writes it again.
bool IsUnnamed(std::string_view cell) { return cell.empty() || cell.starts_with("Unnamed: 0"); }

bool AreDistinctWholes(const Cells& cells) {
  return all_of(cells, IsWhole) && std::set(cells.begin(), cells.end()).size() == cells.size();
}

// A line's cells, up to the last that is not empty.
struct Row {
  Row(std::string_view line, char separator) : cells(SplitCells(line, separator)) {
    padded_width = std::ssize(cells);
    cells.resize(FilledWidth(cells));
    CellCursor cursor(line, separator);
    while (quoted.size() < cells.size() && cursor.Next()) quoted.push_back(cursor.quoted());
  }

  Index width() const { return std::ssize(cells); }
  // A line that ends with a separator is a padded title.
  bool OneShortOf(Index other) const {
    return width() > 0 && width() == padded_width && width() + 1 == other;
  }
  bool all_quoted() const { return std::ranges::count(quoted, false) == 0; }

  Cells cells;
  std::vector<bool> quoted;
  Index padded_width = 0;
};

// What the sampled rows show about the line above them.
class Body {
 public:
  Body(CsvLines lines, char separator) {
    for (const CsvLine& line : lines) {
      Row row(line.text, separator);
      if (row.width() == 0) continue;
      first_column_.push_back(row.cells[0]);
      rows_.push_back(std::move(row));
    }
  }

  Index height() const { return std::ssize(rows_); }
  const Cells& first_column() const { return first_column_; }

  // Separators at the end of a row add no column, unless the header or another row fills it.
  Index Width(Index header_width) const {
    if (rows_.empty()) return 0;
    Index width = header_width;
    for (const Row& row : rows_) width = std::max(width, row.width());
    return std::min(width, rows_[0].padded_width);
  }

  // No number from column `first` on is spelled like a column's number, as "2" is and "2.0" is not.
  bool HasNoWholes(Index first) const {
    return !rows_.empty() && none_of(rows_, [&](const Row& row) {
      return std::any_of(row.cells.begin() + std::min(first, row.width()), row.cells.end(),
                         IsWhole);
    });
  }

  // The first column goes h, 2h, …, so a 0 above it is where it starts.
  bool StepsFromZero() const {
    if (height() < 2) return false;
    const auto value = [&](Index row) {
      const std::string_view cell = first_column_[row];
      return ParseCell(cell, absl::StrContains(cell, ',') ? ',' : '.', false).value_or(NAN);
    };
    return std::abs(value(1) - 2.0 * value(0)) <= 1e-3 * std::abs(value(1));
  }

  bool EndsUnquoted() const { return !rows_.empty() && !rows_[0].quoted.back(); }

  // R quotes the names of rows, and not the numbers.
  bool HasQuotedRowNames() const {
    return EndsUnquoted() && all_of(rows_, [](const Row& row) {
             return row.quoted[0] && (IsWhole(row.cells[0]) || !IsNumber(row.cells[0]));
           });
  }

 private:
  std::vector<Row> rows_;
  Cells first_column_;
};

// Whether a line such as ",0,1" names the columns after an index, or is a row that lacks a cell.
bool NamesColumnsAfterIndex(const Row& line, const Body& body, bool skipped) {
  const auto names = std::span(std::ranges::find_if_not(line.cells, IsUnnamed), line.cells.end());
  if (names.empty() || names.size() == line.cells.size()) return false;
  if (none_of(names, IsMeantAsNumber)) return !all_of(names, IsPlaceholder);
  const Cells& index = body.first_column();
  const bool plain_index = CountsFrom(0, index);
  const bool decimals_below = body.HasNoWholes(std::ssize(line.cells) - std::ssize(names));
  if (none_of(index, IsNumber) && none_of(index, IsMissing)) return true;
  if (line.all_quoted() && body.EndsUnquoted()) return true;
  if (CountsFrom(0, names)) return skipped || decimals_below || AreDistinctWholes(index);
  if (any_of(names, IsWord)) return skipped || plain_index;
  if (plain_index && skipped) return true;
  return (skipped || decimals_below) && AreRisingWholes(names) &&
         (plain_index || (names.size() > 1 && AreDistinctWholes(index)));
}

class HeaderFinder {
 public:
  HeaderFinder(const std::string& name, CsvLines above, CsvLines rows, char separator,
               const ReadOptions& options)
      : name_(name), above_(above), rows_(rows), separator_(separator), options_(options) {}

  absl::StatusOr<CsvHeader> Find() {
    CsvHeader header;
    Source source = options_.skip_rows ? Source::kRemark : Source::kHeader;
    std::string text = TakeLineAbove();
    if (!options_.skip_rows) {
      RETURN_IF_ERROR(CheckDecimalCommas(text));
      ASSIGN_OR_RETURN(const bool numbered, FirstRowIsHeader(text));
      if (numbered) {
        source = Source::kNumberedHeader;
        above_ = {};
        header_line_ = rows_[0].number;
        text = rows_[0].text;
        rows_ = rows_.subspan(1);
      }
    }
    const bool comment =
        text.starts_with("# ") && !absl::StrContains(text.substr(2, 1), separator_);
    const Row line(std::string_view(text).substr(comment ? 2 : 0), separator_);
    const Body body(rows_, separator_);
    header.rows = rows_;
    header.width = body.Width(line.width() <= body.Width(line.width()) ? line.width() : 0);
    if (line.width() == header.width) {
      const bool known = options_.skip_rows || AsksForAny(options_, line.cells);
      if (!comment && NamesColumnsAfterIndex(line, body, known)) {
        header.index_cols = std::ranges::find_if_not(line.cells, IsUnnamed) - line.cells.begin();
      }
    } else if (!comment && line.OneShortOf(header.width)) {
      ASSIGN_OR_RETURN(header.index_cols, HasRowNames(text, line, body, source));
    } else {
      RETURN_IF_ERROR(CheckBareRowNames(body));
    }
    if (line.width() == header.width || header.index_cols > 0) {
      header.columns = {NamesOf(line, header), comment ? Source::kRemark : source};
    }
    if (header.columns.names.empty()) {
      RETURN_IF_ERROR(CheckHeaderWithNumbers(header));
      RETURN_IF_ERROR(CheckFirstRowIsData(name_, rows_, separator_, options_));
    }
    return header;
  }

 private:
  // A quoted name may span lines. pandas puts an index's name on a line of its own below a header
  // of several lines.
  std::string TakeLineAbove() {
    std::string text;
    while (!above_.empty()) {
      if (header_line_ == 0) header_line_ = above_.back().last_number();
      if (!text.empty()) text.insert(0, 1, kInnerLineEnd);
      text.insert(0, above_.back().text);
      above_ = above_.first(above_.size() - 1);
      if (std::ranges::count(text, '"') % 2 == 1) continue;
      const Row line(text, separator_);
      if (line.width() != 1 || line.padded_width == 1 || above_.size() < 2 ||
          !above_.back().text.starts_with(separator_) ||
          Row(above_.back().text, separator_).width() != line.padded_width) {
        break;
      }
      text.clear();
    }
    return text;
  }

  bool HeaderTouchesRows() const { return header_line_ + 1 == rows_[0].number; }

  absl::Status Refuse(Index line, std::string cause) const {
    return TextError{line, 1, std::move(cause)}.In(name_);
  }

  // One name above rows such as "1,5" may head one column of decimals.
  absl::Status CheckDecimalCommas(std::string_view text) const {
    if (separator_ != ',' || options_.separator || options_.decimal) return absl::OkStatus();
    const bool numbered = rows_[0].text == "0" && rows_.size() > 1;
    const CsvLines rows = rows_.subspan(numbered ? 1 : 0);
    const bool one_name =
        numbered || (!text.empty() && !IsProse(text, separator_) && HeaderTouchesRows() &&
                     Row(text, separator_).padded_width == 1);
    const auto one_number = [](const CsvLine& line) {
      return line.text.find_first_not_of("-0123456789,") == std::string::npos &&
             ParseCell(line.text, ',', false);
    };
    const auto comma = std::ranges::find_if(
        rows, [](const CsvLine& line) { return absl::StrContains(line.text, ','); });
    if (!one_name || comma == rows.end() || !all_of(rows, one_number)) return absl::OkStatus();
    return Refuse(
        comma->number,
        absl::StrCat("below a header of one cell, ", Quoted(comma->text),
                     " may be one number or two; pass ", OptionWith(options_, "decimal", "','"),
                     " for one column, or ", OptionWith(options_, "separator", "','"), " for two"));
  }

  // pandas numbers columns that have no names, and years or frequencies may name them too.
  absl::StatusOr<bool> FirstRowIsHeader(std::string_view text_above) const {
    // Fewer cells without a whole number among them may be chance.
    constexpr Index kTellingCells = 16;
    const Row line(rows_[0].text, separator_);
    const Index named = Row(absl::StripPrefix(text_above, "# "), separator_).width();
    if (line.width() == 0 || named == line.width() || named == line.padded_width ||
        (named > 1 && named + 1 == line.width())) {
      return false;
    }
    const Body body(rows_.subspan(1), separator_);
    const Index width = body.Width(line.width());
    if (line.width() == width && NamesColumnsAfterIndex(line, body, false)) return true;
    const bool counts = CountsFrom(0, line.cells);
    const bool quoted = line.all_quoted() && body.EndsUnquoted() && all_of(line.cells, IsWhole);
    if (line.OneShortOf(width)) {
      return (quoted && body.HasQuotedRowNames()) || (counts && CountsFrom(0, body.first_column()));
    }
    if (body.height() > 0 && line.width() != width) return false;
    const bool decimals_below = body.HasNoWholes(0);
    if (decimals_below && (quoted || (counts && !body.StepsFromZero()))) return true;
    const bool unlike_the_rest = decimals_below && width > 1 && AreRisingWholes(line.cells) &&
                                 body.height() * width >= kTellingCells;
    if (!counts && !quoted && !unlike_the_rest) return false;
    return RefuseRowOrHeader(name_, rows_[0], options_);
  }

  // Whether a line that is one cell short is a header that leaves out the row names, or a title.
  absl::StatusOr<bool> HasRowNames(std::string_view text, const Row& line, const Body& body,
                                   Source source) const {
    const Cells& first = body.first_column();
    if (source == Source::kNumberedHeader || body.HasQuotedRowNames() || all_of(first, IsWord)) {
      return true;
    }
    if (options_.skip_rows || IsProse(text, separator_) || !HeaderTouchesRows() ||
        !AreDistinctWholes(first)) {
      return false;
    }
    const bool counts = body.height() > 1 && (CountsFrom(0, first) || CountsFrom(1, first));
    if (line.width() > 1 && counts) return true;
    // One cell is a title, unless it is indented or the rows count from 1, as R's do.
    const bool like_r = counts && first[0] == "1";
    const bool one_word = !absl::StrContains(line.cells[0], ' ');
    const bool may_be_name = one_word && (like_r || text.starts_with(' ')) && !options_.separator;
    if (line.width() == 1 && !may_be_name) return false;
    return Refuse(header_line_,
                  absl::StrCat(Quoted(text), " is one cell short, so it is either a title or a ",
                               "header above rows that start with their names; pass ",
                               SkipRowsOption(options_, header_line_), " to read every column"));
  }

  // R writes row names even when it is told to write no header.
  absl::Status CheckBareRowNames(const Body& body) const {
    if (options_.skip_rows || body.height() < 2 || !body.HasQuotedRowNames() ||
        !CountsFrom(1, body.first_column())) {
      return absl::OkStatus();
    }
    return Refuse(
        rows_[0].number,
        absl::StrCat("only the first column is quoted, so it may hold row names; pass ",
                     SkipRowsOption(options_, rows_[0].number - 1), " to read every column"));
  }

  // Says how to skip a header with numbers in it, such as "id,2020,2021". A row with a flaw gets no
  // such advice, which would lose it.
  absl::Status CheckHeaderWithNumbers(const CsvHeader& header) const {
    const Row line(rows_[0].text, separator_);
    if (options_.skip_rows || rows_.size() < 2 || line.width() != header.width ||
        line.width() < 2 || !IsWord(line.cells[0]) || IsBoolean(line.cells[0]) ||
        !AllNumbers(SplitCells(rows_[1].text, separator_))) {
      return absl::OkStatus();
    }
    Cells numbers = line.cells;
    std::erase_if(numbers, IsWord);
    const auto name_with_digits = [](std::string_view cell) {
      return !IsNumber(cell) && !IsPlaceholder(cell) && any_of(cell, absl::ascii_isalpha);
    };
    if (!all_of(numbers, name_with_digits) && !(numbers.size() > 1 && AreRisingWholes(numbers))) {
      return absl::OkStatus();
    }
    return Refuse(rows_[0].number,
                  absl::StrCat(Quoted(line.cells[0]), " is not a number; if the line only names ",
                               "the columns, pass ", SkipRowsOption(options_, rows_[0].number)));
  }

  // In a header of several lines, such as names above units, each line adds to the names. If
  // the caller asks for a name in one line, that line alone gives them.
  std::vector<std::string> NamesOf(const Row& line, const CsvHeader& header) {
    const auto names_in = [&](const Row& row) {
      // R's header leaves out the row names.
      std::vector<std::string> names(header.width - row.width());
      for (const std::string_view cell : row.cells) {
        names.push_back(absl::StrReplaceAll(cell, {{"\"\"", "\""}, {{&kInnerLineEnd, 1}, "\n"}}));
      }
      return names;
    };
    std::vector<std::string> names = names_in(line);
    if (AsksForAny(options_, line.cells)) return names;
    while (!above_.empty() && separator_ != ' ' && header.width > 1) {
      const std::string text = TakeLineAbove();
      const Row upper(text, separator_);
      if (upper.width() != line.width() || IsProse(text, separator_)) break;
      std::vector<std::string> starts = names_in(upper);
      if (AsksForAny(options_, upper.cells)) return starts;
      for (Index col = 0; col < header.width; ++col) {
        names[col] = absl::StripAsciiWhitespace(starts[col] + " " + names[col]);
      }
    }
    return names;
  }

  const std::string& name_;
  CsvLines above_;
  CsvLines rows_;
  const char separator_;
  const ReadOptions& options_;
  // The last line above the rows, or 0.
  Index header_line_ = 0;
};

}  // namespace

absl::StatusOr<CsvHeader> FindCsvHeader(const std::string& name, CsvLines above, CsvLines rows,
                                        char separator, const ReadOptions& options) {
  return HeaderFinder(name, above, rows, separator, options).Find();
}

}  // namespace tilewise
