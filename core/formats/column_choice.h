// Applies the options `columns` and `exclude` to a file's columns.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/formats/matrix_file.h"

namespace tilewise {

// The positions of the columns to read, in the matrix's order. `names` has `width` names or none.
// The first `index_cols` columns are read only if `columns` asks for them.
absl::StatusOr<std::vector<Index>> ChooseColumns(std::string_view file, Index width,
                                                 const std::vector<std::string>& names,
                                                 Index index_cols, const ReadOptions& options);

// For each of a file's columns, its place among `chosen`, or kLeftOut.
inline constexpr Index kLeftOut = -1;
std::vector<Index> PlacesOf(const std::vector<Index>& chosen, Index width);

// Whether the options choose some column by one of these names.
bool AsksForAny(const ReadOptions& options, std::span<const std::string_view> names);

}  // namespace tilewise
