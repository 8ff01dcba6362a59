// The cells of one line of delimited text.
#pragma once

#include <complex>
#include <optional>
#include <string_view>
#include <vector>

#include "core/shape.h"

namespace tilewise {

inline constexpr Index kMaxCsvColumns = 1 << 20;
// Starts the one line that stands for a matrix with no cells: "# empty matrix: 0 x 4".
inline constexpr std::string_view kEmptyCsvPrefix = "# empty matrix: ";

// Takes cells from the left, without the blanks and quotes around them. Does not own the line.
class CellCursor {
 public:
  // A space as the separator stands for any run of blanks.
  CellCursor(std::string_view line, char separator) : rest_(line), separator_(separator) {}

  std::optional<std::string_view> Next();

 private:
  std::string_view rest_;
  char separator_;
  bool done_ = false;
};

// Stops one past kMaxCsvColumns.
std::vector<std::string_view> SplitCells(std::string_view line, char separator);

// How many cells there are up to the last that is not empty.
Index FilledWidth(const std::vector<std::string_view>& cells);

// Whether a line has only blanks, quotes and separators.
bool IsBlankRow(std::string_view line, char separator);

// Whether `mark` splits the whole part of `cell` into thousands, as in "12,345".
bool HasThousands(std::string_view cell, char mark);

// With `thousands`, the mark that is not `decimal` may split the whole part into thousands.
std::optional<std::complex<double>> ParseCell(std::string_view cell, char decimal, bool thousands);

}  // namespace tilewise
