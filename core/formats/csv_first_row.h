// Finds where a table's titles and header end and its rows begin. Rows may hold text too.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "core/formats/csv_cells.h"
#include "core/formats/matrix_file.h"

namespace tilewise {

// The end of `sample` that is left after its titles and lines of names. A row with a flaw in it
// stays, because that must be reported.
CsvLines FindRows(CsvLines sample, char separator, const ReadOptions& options);

// For a table without a header. Refuses a first row such as "country,2020,2021", which the options
// would let pass although it may be the header.
absl::Status CheckFirstRowIsData(const std::string& name, CsvLines rows, char separator,
                                 const ReadOptions& options);

// For a line that may be either.
absl::Status RefuseRowOrHeader(const std::string& name, const CsvLine& line,
                               const ReadOptions& options);

}  // namespace tilewise
