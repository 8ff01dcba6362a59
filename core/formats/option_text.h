// Spells options in errors and notes as the caller would type them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/formats/matrix_file.h"

namespace tilewise {

// For "skip_rows": "--skip-rows", "skip_rows=", "skip_rows:" or ".skip_rows".
std::string OptionName(const ReadOptions& options, std::string_view keyword);
// Such as "--decimal ','" or "decimal=','".
std::string OptionWith(const ReadOptions& options, std::string_view keyword,
                       std::string_view value);
std::string SkipRowsOption(const ReadOptions& options, Index lines);
std::string MissingOption(const ReadOptions& options);
// The names must pass IsEasyToType.
std::string ExcludeOption(const ReadOptions& options, const std::vector<TableColumn>& columns);

// Whether a column's name needs no escape in any style, and cannot pass for a position.
bool IsEasyToType(std::string_view name);
// As Quoted, but letters outside ASCII stay readable.
std::string QuotedName(std::string_view name);

}  // namespace tilewise
