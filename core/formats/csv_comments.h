// Some files look like tables, but their comments say that the numbers below are not the matrix.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "core/formats/text_file.h"

namespace tilewise {

inline constexpr std::string_view kSeveralVariables =
    "the file holds several of Octave's variables; save one to a file";

// Reads the comments at the start of `text`. Refuses a misplaced Matrix Market banner, and all of
// Octave's types but its full matrices and scalars. For those, returns the lines above the numbers.
absl::StatusOr<std::optional<Index>> CheckLeadingComments(TextFile& text);

}  // namespace tilewise
