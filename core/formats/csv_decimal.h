// Finds a table's decimal mark. In "1,234" and "12.000" the mark could also group thousands.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/formats/csv_layout.h"

namespace tilewise {

// The first cell that can be read in only one way settles the mark, wherever in the file it is.
class DecimalFinder {
 public:
  explicit DecimalFinder(const CsvLayout& layout) : layout_(layout) {}

  void AddRow(Index line_number, std::string_view line);
  // After the last row.
  absl::StatusOr<char> Decimal(const std::string& name, const ReadOptions& options) const;

 private:
  struct Doubt {
    Index line;
    Index column;
    std::string quoted_cell;
  };

  bool PointMayGroup() const;

  const CsvLayout& layout_;
  std::optional<char> settled_;
  // The first cell of each kind that can be read in two ways.
  std::optional<Doubt> comma_;
  std::optional<Doubt> point_;
  bool zero_after_point_ = false;
  bool whole_below_thousand_ = false;
};

}  // namespace tilewise
