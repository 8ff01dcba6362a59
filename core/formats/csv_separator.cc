#include "core/formats/csv_separator.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/formats/option_text.h"
#include "core/formats/text_file.h"

namespace tilewise {
namespace {

using std::ranges::all_of;
using std::ranges::any_of;

// The comma comes after the marks that leave it free to be a decimal comma.
constexpr std::string_view kSeparators = ";\t|, ";

// Joins the lines between two quotes, whose text says nothing about the separator.
std::vector<CsvLine> WholeRows(CsvLines sample) {
  const auto odd = [](const CsvLine& line) { return std::ranges::count(line.text, '"') % 2 == 1; };
  std::vector<CsvLine> rows;
  for (auto line = sample.begin(); line != sample.end(); ++line) {
    rows.push_back(*line);
    const auto last = odd(*line) ? std::find_if(line + 1, sample.end(), odd) : sample.end();
    while (last != sample.end() && line != last) rows.back().text += (++line)->text;
  }
  return rows;
}

bool SplitsIntoNumbers(std::string_view line, char separator, bool named_tsv) {
  const bool present = absl::StrContains(line, separator);
  const bool expected = named_tsv && separator == '\t';
  if (!present && !expected) return false;
  const Cells cells = SplitCells(line, separator);
  // In "1,5 200,5", the space separates and does not group thousands.
  const auto has_space = [](std::string_view cell) { return absl::StrContains(cell, ' '); };
  if ((separator == ',' || !present) && any_of(cells, has_space)) return false;
  // Blanks around a line do not separate anything.
  return (FilledWidth(cells) > 1 || !IsBlank(separator) || expected) && AllNumbers(cells);
}

// How well a separator splits a table: the larger, the better.
struct Fitness {
  auto operator<=>(const Fitness&) const = default;

  // Of the rows that have the commonest width.
  bool has_numbers = false;
  Index rows = 0;
};

Fitness FitnessOf(char separator, CsvLines rows) {
  std::map<size_t, Fitness> by_width = {{1, {}}};
  for (const CsvLine& row : rows) {
    const Cells cells = SplitCells(row.text, separator);
    const bool has_numbers = any_of(cells, IsNumber);
    // A quote is left over where another separator follows it.
    if ((cells.size() < 2 && !has_numbers) || cells[0].starts_with('"')) continue;
    by_width[cells.size()].has_numbers |= has_numbers;
    ++by_width[cells.size()].rows;
  }
  auto [width, fitness] = *std::ranges::max_element(by_width, {}, [](const auto& entry) {
    return std::pair(entry.second.rows, entry.second.has_numbers);
  });
  // R's header leaves out the row names.
  if (width > 2 && SplitCells(rows[0].text, separator).size() + 1 == width) ++fitness.rows;
  return width > 1 ? fitness : Fitness{};
}

// The first separator that splits a line into numbers. Failing that, the one that fits most rows.
char FindSeparator(CsvLines rows, bool named_tsv) {
  for (const CsvLine& row : rows) {
    for (const char separator : kSeparators) {
      if (SplitsIntoNumbers(row.text, separator, named_tsv)) return separator;
    }
  }
  const auto fitness = [&](char separator) { return FitnessOf(separator, rows); };
  const char best = *std::ranges::max_element(kSeparators, {}, fitness);
  return fitness(best).rows > 0 ? best : ',';
}

}  // namespace

absl::StatusOr<char> ChooseSeparator(const std::string& name, CsvLines sample,
                                     const ReadOptions& options) {
  if (options.separator) return *options.separator;
  const std::vector<CsvLine> rows = WholeRows(sample);
  const char found = FindSeparator(rows, PlainName(name).ends_with(".tsv"));
  if (options.decimal != ',' || (found != ',' && found != ' ')) return found;

  // Where the comma marks decimals, each of "1,5" and "1 234,5" can be one number.
  const auto one_number = [](const CsvLine& row) {
    return ParseCell(absl::StripAsciiWhitespace(row.text), ',', true).has_value();
  };
  const auto first = std::ranges::find_if(
      rows, [&](const CsvLine& row) { return AllNumbers(SplitCells(row.text, found)); });
  const std::span body(first == rows.end() ? std::ranges::find_if(rows, one_number) : first,
                       rows.end());
  const auto one_cell = [&](const CsvLine& row) {
    return one_number(row) || IsPlaceholder(row.text) || row.text.starts_with('#');
  };
  if (body.empty() || !all_of(body, one_cell)) return found;
  const auto words = [](const CsvLine& row) { return SplitCells(row.text, ' ').size(); };
  const auto like_the_header = [&](const CsvLine& row) { return words(row) == words(first[-1]); };
  if (found == ',' || first == rows.begin() || !all_of(body, like_the_header)) return ';';
  return TextError{body[0].number, 1,
                   absl::StrCat(Quoted(body[0].text), " may be one number or several; pass ",
                                OptionWith(options, "separator", "';'"), " for one column, or ",
                                OptionWith(options, "separator", "' '"), " for several")}
      .In(name);
}

}  // namespace tilewise
