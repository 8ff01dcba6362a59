// Works out from its first lines how a CSV or TSV file is laid out.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/formats/column_names.h"
#include "core/formats/matrix_file.h"
#include "core/formats/text_file.h"

namespace tilewise {

struct CsvLayout {
  char separator = ',';
  // The first line below the titles and the header, and the first with numbers.
  Index body_line = 1;
  Index first_line = 1;
  // Each row starts with `index_cols` cells that name it, and then has `cols` numbers.
  Index index_cols = 0;
  Index cols = 0;
  ColumnNames columns;
  std::vector<std::string> notes;
};

// Reads some way into `text`.
absl::StatusOr<CsvLayout> FindCsvLayout(TextFile& text, ReadOptions options);

}  // namespace tilewise
