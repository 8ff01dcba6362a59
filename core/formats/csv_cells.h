// The cells of one row of delimited text, and what they hold.
#pragma once

#include <complex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/shape.h"

namespace tilewise {

inline constexpr Index kMaxCsvColumns = 1 << 20;
// Starts the one line that stands for a matrix with no cells: "# empty matrix: 0 x 4".
inline constexpr std::string_view kEmptyCsvPrefix = "# empty matrix: ";

using Cells = std::vector<std::string_view>;

// A row of a file's sample.
struct CsvLine {
  // A row may have several lines.
  Index last_number() const;

  Index number;
  std::string text;
};
using CsvLines = std::span<const CsvLine>;

inline bool IsBlank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

// For a quote that opened before `from`: the place after the one that closes it, or npos.
size_t AfterClosingQuote(std::string_view text, size_t from);

// Takes cells from the left, without the blanks and quotes around them. Does not own the line.
class CellCursor {
 public:
  // A space as the separator stands for any run of blanks.
  CellCursor(std::string_view line, char separator) : rest_(line), separator_(separator) {}

  std::optional<std::string_view> Next();
  // Whether the last cell was in quotes.
  bool quoted() const { return quoted_; }

 private:
  std::string_view rest_;
  char separator_;
  bool done_ = false;
  bool quoted_ = false;
};

// Stops one past kMaxCsvColumns.
Cells SplitCells(std::string_view line, char separator);

// How many cells there are up to the last that is not empty.
Index FilledWidth(const Cells& cells);

// Whether a line has only blanks, quotes and separators.
bool IsEmptyRow(std::string_view line, char separator);

// A comment or a sentence, and so no header.
bool IsProse(std::string_view line, char separator);

// What programs write for a missing number.
bool IsMissing(std::string_view cell);
// Also marks that stand for "no unit" in a header, so that only a whole row of them is data.
bool IsPlaceholder(std::string_view cell);
// A number in digits, a damaged number or a missing one: not a column's name.
bool IsMeantAsNumber(std::string_view cell);
bool IsWord(std::string_view cell);
// True or False, in any case.
bool IsBoolean(std::string_view cell);
// Digits, perhaps after a minus sign.
bool IsWhole(std::string_view cell);
// With either decimal mark, or a boolean.
bool IsNumber(std::string_view cell);
// Whether there are numbers, and nothing else but empty cells.
bool AllNumbers(const Cells& cells);

bool CountsFrom(Index first, std::span<const std::string_view> cells);
bool AreRisingWholes(std::span<const std::string_view> cells);

// Typeset tables have a true minus sign.
std::string WithPlainMinus(std::string_view cell);

// Whether `mark` splits the whole part of `cell` into thousands, as in "12,345".
bool HasThousands(std::string_view cell, char mark);

// With `thousands`, spaces or the mark that is not `decimal` may split the whole part into
// thousands.
std::optional<std::complex<double>> ParseCell(std::string_view cell, char decimal, bool thousands);

}  // namespace tilewise
