// Writes aligned columns to standard output.
#pragma once

#include <string>
#include <vector>

namespace tilewise::cli {

using Table = std::vector<std::vector<std::string>>;

// No row is longer than the first.
void PrintTable(Table table);

}  // namespace tilewise::cli
