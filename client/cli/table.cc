#include "client/cli/table.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "client/cli/terminal.h"

namespace tilewise::cli {
namespace {

// Counts UTF-8 characters.
size_t Width(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

void PrintTable(Table table) {
  std::vector<size_t> widths(table.front().size());
  for (std::vector<std::string>& row : table) {
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = Printable(row[i]);
      widths[i] = std::max(widths[i], Width(row[i]));
    }
  }
  for (const std::vector<std::string>& row : table) {
    for (size_t i = 0; i + 1 < row.size(); ++i) {
      absl::PrintF("%s%s", row[i], std::string(widths[i] + 2 - Width(row[i]), ' '));
    }
    absl::PrintF("%s\n", row.back());
  }
}

}  // namespace tilewise::cli
