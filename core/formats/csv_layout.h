// Works out from its first lines how a CSV or TSV file is laid out.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/formats/matrix_file.h"
#include "core/formats/text_file.h"

namespace tilewise {

struct CsvLayout {
  char separator = ',';
  char decimal = '.';
  // The user named the decimal mark, so the other mark may split thousands.
  bool thousands = false;
  // The number of the first line of numbers.
  Index first_line = 1;
  Index cols = 0;
  // The first line could be a header after all, so an error in it says how to skip it.
  bool doubtful_first_line = false;
  std::vector<std::string> notes;
};

// Reads some way into `text`.
absl::StatusOr<CsvLayout> FindCsvLayout(TextFile& text, const ReadOptions& options);

}  // namespace tilewise
