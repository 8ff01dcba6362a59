// Finds the character between a table's cells.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "core/formats/csv_cells.h"
#include "core/formats/matrix_file.h"

namespace tilewise {

// `sample` has the first lines of the file `name`, and is not empty.
absl::StatusOr<char> ChooseSeparator(const std::string& name, CsvLines sample,
                                     const ReadOptions& options);

}  // namespace tilewise
