// Works out from its first lines how a CSV or TSV file is laid out.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/formats/column_choice.h"
#include "core/formats/column_names.h"
#include "core/formats/matrix_file.h"
#include "core/formats/text_file.h"

namespace tilewise {

// Ends the error for a file that has one line of words.
inline constexpr std::string_view kOnlyAHeader = ": holds no numbers, only a header";

struct CsvLayout {
  // The cells in a row.
  Index width() const { return std::ssize(places); }
  bool reads(Index column) const { return places[column] != kLeftOut; }
  // Whether a line below the header gives a row of the matrix.
  bool IsRow(std::string_view line) const;
  bool IsComment(std::string_view line) const;

  char separator = ',';
  // Missing cells read as NaN.
  bool keeps_missing = false;
  // The first line below the titles and the header, and the first with numbers.
  Index body_line = 1;
  Index first_line = 1;
  // For each cell of a row, its place in the matrix's row of `cols` numbers, or kLeftOut.
  std::vector<Index> places;
  Index cols = 0;
  // Of the file's columns, or none.
  std::vector<std::string> names;
  // Of the matrix's columns.
  ColumnNames columns;
  std::vector<std::string> notes;
};

// Reads some way into `text`.
absl::StatusOr<CsvLayout> FindCsvLayout(TextFile& text, ReadOptions options);

}  // namespace tilewise
