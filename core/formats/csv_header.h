// Tells a table's titles, column names and row names from its numbers.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "core/formats/column_names.h"
#include "core/formats/csv_cells.h"
#include "core/formats/matrix_file.h"

namespace tilewise {

struct CsvHeader {
  // The cells in a row, and how many of them, from the left, are its name or index.
  Index width = 0;
  Index index_cols = 0;
  // The lines of the sample from the first row of numbers on.
  CsvLines rows;
  ColumnNames columns;
};

// `above` are the lines just before `rows`, which is not empty. Unless the options say where the
// numbers start, the first of `rows` may turn out to be a header. Refuses what could be either.
absl::StatusOr<CsvHeader> FindCsvHeader(const std::string& name, CsvLines above, CsvLines rows,
                                        char separator, const ReadOptions& options);

}  // namespace tilewise
