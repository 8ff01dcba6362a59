#include "core/formats/csv_total.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/match.h"
#include "core/formats/csv_cells.h"
#include "core/status_macros.h"

namespace tilewise {

bool IsLabelledTotal(std::string_view row, const CsvLayout& layout) {
  constexpr std::string_view kLabels[] = {"total", "total:", "totals", "grand total", "sum"};
  if (layout.reads(0)) return false;
  const std::string_view label = CellCursor(row, layout.separator).Next().value_or("");
  return std::ranges::any_of(kLabels, [&](auto one) { return absl::EqualsIgnoreCase(label, one); });
}

absl::StatusOr<bool> AddsUp(std::string_view total, CsvRows rows, const RowParser& parser) {
  // A spreadsheet adds its exact numbers, and saves rounded ones.
  constexpr double kTolerance = 1e-3;
  ParsedChunk stated;
  parser.Parse(total, stated);
  if (stated.error) return false;

  std::vector<double> sums(stated.values.size());
  for (ParsedChunk parsed;; parsed.values.clear()) {
    ASSIGN_OR_RETURN(const std::optional<std::string_view> row, rows.Next());
    if (!row) break;
    if (*row != total) parser.Parse(*row, parsed);
    if (parsed.error) return false;
    for (size_t at = 0; at < parsed.values.size(); ++at) {
      if (!std::isnan(parsed.values[at])) sums[at] += parsed.values[at];
    }
  }

  Index numbers = 0;
  Index agreeing = 0;
  for (size_t at = 0; at < sums.size(); ++at) {
    const double value = stated.values[at];
    if (!std::isfinite(value) || (value == 0 && sums[at] == 0)) continue;
    ++numbers;
    agreeing += std::abs(sums[at] - value) <= kTolerance * std::abs(value);
  }
  return agreeing > 0 && 2 * agreeing >= numbers;
}

}  // namespace tilewise
