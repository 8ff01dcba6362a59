#include "core/formats/csv_first_row.h"

#include <algorithm>
#include <map>
#include <memory>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/formats/column_choice.h"
#include "core/formats/option_text.h"
#include "core/formats/text_file.h"

namespace tilewise {
namespace {

using std::ranges::all_of;
using std::ranges::any_of;

// What the cells of one column hold, apart from the missing ones.
struct Column {
  void Add(std::string_view cell) {
    if (IsPlaceholder(cell)) return;
    if (IsNumber(cell)) {
      ++numbers;
    } else {
      ++(IsWord(cell) ? words : codes);
    }
    has_booleans |= IsBoolean(cell);
    has_wholes |= IsWhole(cell);
  }

  bool of_words() const { return words > 0 && words + codes > numbers; }
  bool of_numbers() const { return numbers > 0 && words + codes <= numbers; }

  bool Fits(std::string_view cell) const {
    if (IsPlaceholder(cell) || of_words() || numbers + codes == 0) return true;
    if (IsBoolean(cell)) return has_booleans;
    return of_numbers() ? IsNumber(cell) : !IsWord(cell);
  }

  Index numbers = 0;
  Index words = 0;
  // Text that starts with a digit, such as dates.
  Index codes = 0;
  bool has_booleans = false;
  bool has_wholes = false;
};

// The columns of those rows that have `width` cells.
std::vector<Column> ColumnsOf(CsvLines rows, char separator, size_t width) {
  std::vector<Column> columns(width);
  for (const CsvLine& row : rows) {
    const Cells cells = SplitCells(row.text, separator);
    if (cells.size() != width) continue;
    for (size_t at = 0; at < width; ++at) columns[at].Add(cells[at]);
  }
  return columns;
}

bool Fits(const Cells& cells, const std::vector<Column>& columns) {
  return std::ranges::equal(columns, cells, &Column::Fits);
}

bool IsValue(std::string_view cell) { return IsMeantAsNumber(cell) || IsBoolean(cell); }

// The commonest width that some line with a number has. Of two, the one that comes first.
Index CommonestWidth(CsvLines sample, char separator) {
  std::map<Index, Index> counts;
  std::vector<Index> candidates;
  for (const CsvLine& line : sample) {
    const Cells cells = SplitCells(line.text, separator);
    if (line.text.starts_with("# ")) continue;
    ++counts[FilledWidth(cells)];
    if (any_of(cells, IsValue)) candidates.push_back(FilledWidth(cells));
  }
  if (candidates.empty()) return FilledWidth(SplitCells(sample.back().text, separator));
  return std::ranges::max(candidates, {}, [&](Index width) { return counts[width]; });
}

// The index of the first line that has numbers where a row would.
size_t SkipWords(CsvLines sample, char separator) {
  const auto numbers = std::ranges::find_if(
      sample, [&](const CsvLine& line) { return AllNumbers(SplitCells(line.text, separator)); });
  const bool all_have_text = numbers == sample.end();
  const Index width = all_have_text ? CommonestWidth(sample, separator)
                                    : FilledWidth(SplitCells(numbers->text, separator));
  const auto first = std::find_if(sample.begin(), numbers, [&](const CsvLine& line) {
    if (line.text.starts_with("# ")) return false;
    const Cells cells = SplitCells(line.text, separator);
    if (std::ssize(cells) >= width && all_of(cells, IsPlaceholder)) return true;
    // In a single column, no other cell tells "about 1.5" from a second line of the header.
    if (width == 1 && &line != sample.data() && &line + 1 == std::to_address(numbers)) {
      const std::string_view last_word = SplitCells(line.text, ' ').back();
      if (IsNumber(last_word) && !IsWhole(last_word) && !IsBoolean(last_word)) return true;
    }
    // Words that blanks separate are a title unless they start like a row.
    if (FilledWidth(cells) != width) {
      return (cells.size() > 1 && all_of(cells, IsMeantAsNumber)) ||
             (IsNumber(cells[0]) && separator != ' ');
    }
    return separator == ' ' && !all_have_text ? IsValue(cells[0]) || IsValue(cells.back())
                                              : any_of(cells, IsValue);
  });
  return first - sample.begin();
}

class RowFinder {
 public:
  RowFinder(CsvLines sample, char separator, const ReadOptions& options)
      : sample_(sample), separator_(separator), options_(options) {}

  size_t Find() const {
    size_t first = SkipWords(sample_, separator_);
    if (first == sample_.size()) return first;
    const size_t width = CellsOf(first).size();
    if (first + 1 < sample_.size() && !HasHeaderAbove(first) && IsHeader(first)) return first + 1;
    const std::vector<Column> columns = ColumnsOf(sample_.subspan(first), separator_, width);
    while (first > 0 && IsRow(first - 1, columns)) --first;
    return first;
  }

 private:
  Cells CellsOf(size_t line) const { return SplitCells(sample_[line].text, separator_); }

  bool HasHeaderAbove(size_t line) const {
    return line > 0 && !IsProse(sample_[line - 1].text, separator_) &&
           sample_[line - 1].last_number() + 1 == sample_[line].number &&
           FilledWidth(CellsOf(line - 1)) == std::ssize(CellsOf(line));
  }

  // A line with numbers is the header if the caller knows its names, or if those are only True and
  // False above columns of other things.
  bool IsHeader(size_t line) const {
    const Cells cells = CellsOf(line);
    if (AsksForAny(options_, cells)) return true;
    if (any_of(cells, IsMeantAsNumber) || !any_of(cells, IsBoolean)) return false;
    return !Fits(cells, ColumnsOf(sample_.subspan(line + 1), separator_, cells.size()));
  }

  // Text beside missing or flawed numbers, as in "ann,," or "ann,n.a.", is still a row.
  bool IsRow(size_t line, const std::vector<Column>& columns) const {
    const Cells cells = CellsOf(line);
    if (sample_[line].text.starts_with("# ") || AsksForAny(options_, cells) ||
        all_of(columns, &Column::of_words)) {
      return false;
    }
    // So is one of the wrong length, below the header of a table with text.
    if (cells.size() != columns.size()) {
      const auto full = [&](const CsvLine& above) {
        return !IsProse(above.text, separator_) &&
               FilledWidth(SplitCells(above.text, separator_)) == std::ssize(columns);
      };
      return any_of(cells, IsNumber) && !all_of(columns, &Column::of_numbers) &&
             any_of(sample_.first(line), full);
    }
    // pandas puts an index's name on a line of its own below a header of several lines.
    const auto unnamed = [&](size_t at) { return sample_[at].text.starts_with(separator_); };
    if (line > 1 && FilledWidth(cells) == 1 && unnamed(line - 1) && unnamed(line - 2)) return false;
    if (Fits(cells, columns)) return true;
    // A line of units leaves the columns of text empty.
    const auto filled = [](const Column& column, auto cell) {
      return !column.of_words() || !cell.empty();
    };
    return any_of(columns, &Column::of_words) && std::ranges::equal(columns, cells, filled) &&
           HasHeaderAbove(line);
  }

  CsvLines sample_;
  char separator_;
  const ReadOptions& options_;
};

bool IsYear(std::string_view cell) { return cell.size() == 4 && cell >= "1500" && cell < "2500"; }

}  // namespace

CsvLines FindRows(CsvLines sample, char separator, const ReadOptions& options) {
  return sample.subspan(RowFinder(sample, separator, options).Find());
}

absl::Status CheckFirstRowIsData(const std::string& name, CsvLines rows, char separator,
                                 const ReadOptions& options) {
  const Cells cells = SplitCells(rows[0].text, separator);
  if (options.skip_rows || rows.size() < 2 || all_of(cells, IsNumber)) return absl::OkStatus();
  const std::vector<Column> columns = ColumnsOf(rows.subspan(1), separator, cells.size());
  const bool lets_pass =
      options.selects() || (options.missing == MissingCells::kNan && cells[0].empty());
  // Among numbers alone, a word is more likely a flaw, and skipping its row would lose that.
  if (!Fits(cells, columns) && (lets_pass || any_of(columns, &Column::of_words))) {
    return RefuseRowOrHeader(name, rows[0], options);
  }
  Cells numbers;
  bool wholes_below = false;
  for (size_t at = 0; at < cells.size(); ++at) {
    if (!columns[at].of_numbers() || (at == 0 && cells[at].empty())) continue;
    numbers.push_back(cells[at]);
    wholes_below |= columns[at].has_wholes;
  }
  const bool like_names =
      !numbers.empty() && AreRisingWholes(numbers) &&
      (!wholes_below || CountsFrom(0, numbers) || (numbers.size() > 1 && all_of(numbers, IsYear)));
  return lets_pass && like_names ? RefuseRowOrHeader(name, rows[0], options) : absl::OkStatus();
}

absl::Status RefuseRowOrHeader(const std::string& name, const CsvLine& line,
                               const ReadOptions& options) {
  return TextError{
      line.number, 1,
      absl::StrCat(Quoted(line.text), " may be a row of numbers or a header; pass ",
                   SkipRowsOption(options, line.number - 1), " to keep it as a row, or ",
                   SkipRowsOption(options, line.last_number()), " if it only names the columns")}
      .In(name);
}

}  // namespace tilewise
