// The cells of one line of delimited text.
#pragma once

#include <complex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/shape.h"

namespace tilewise {

inline constexpr Index kMaxCsvColumns = 1 << 20;
// Starts the one line that stands for a matrix with no cells: "# empty matrix: 0 x 4".
inline constexpr std::string_view kEmptyCsvPrefix = "# empty matrix: ";

using Cells = std::vector<std::string_view>;

// Takes cells from the left, without the blanks and quotes around them. Does not own the line.
class CellCursor {
 public:
  // A space as the separator stands for any run of blanks.
  CellCursor(std::string_view line, char separator) : rest_(line), separator_(separator) {}

  std::optional<std::string_view> Next();
  // Whether the last cell was in quotes.
  bool quoted() const { return quoted_; }
  // The line after the last cell.
  std::string_view rest() const { return rest_; }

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

// Digits, perhaps after a minus sign.
bool IsWhole(std::string_view cell);
// With either decimal mark.
bool IsNumber(std::string_view cell);
// Whether there are numbers, and nothing else but empty cells.
bool AllNumbers(const Cells& cells);

// Typeset tables have a true minus sign.
std::string WithPlainMinus(std::string_view cell);

// Whether `mark` splits the whole part of `cell` into thousands, as in "12,345".
bool HasThousands(std::string_view cell, char mark);

// With `thousands`, the mark that is not `decimal` may split the whole part into thousands.
std::optional<std::complex<double>> ParseCell(std::string_view cell, char decimal, bool thousands);

}  // namespace tilewise
