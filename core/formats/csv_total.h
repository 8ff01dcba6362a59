// Recognizes the row of totals with which a spreadsheet's table often ends.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "core/formats/csv_layout.h"
#include "core/formats/csv_parser.h"
#include "core/formats/csv_rows.h"

namespace tilewise {

// Whether the row starts with a label such as "Total", in a column that is not read.
bool IsLabelledTotal(std::string_view row, const CsvLayout& layout);

// Whether at least half the numbers in `total` are the sums of the other `rows`. A label alone does
// not tell, since a list of words may end with "sum". `parser` reads missing cells as NaN.
absl::StatusOr<bool> AddsUp(std::string_view total, CsvRows rows, const RowParser& parser);

}  // namespace tilewise
