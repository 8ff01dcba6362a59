#include "core/formats/csv_comments.h"

#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/formats/market_header.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

bool IsStoredInFull(std::string_view type) {
  for (const std::string_view prefix : {"global ", "float ", "complex "}) {
    absl::ConsumePrefix(&type, prefix);
  }
  return type == "matrix" || type == "bool" || type.ends_with("scalar");
}

}  // namespace

absl::StatusOr<std::optional<Index>> CheckLeadingComments(TextFile& text) {
  const auto bad = [&](std::string_view cause) {
    return TextError{text.line_number(), 1, std::string(cause)}.In(text.name());
  };
  const auto not_a_table = [&](std::string_view what) {
    return bad(absl::StrCat("Octave stores ", what, " in a form that is not the matrix's rows; ",
                            "write it with csvwrite(file, full(A))"));
  };
  bool after_name = false;
  bool octave = false;
  while (true) {
    ASSIGN_OR_RETURN(const std::optional<std::string_view> next, text.NextLine());
    if (!next) return std::nullopt;
    std::string_view line = absl::StripAsciiWhitespace(*next);
    if (line.empty()) continue;
    if (IsMarketBanner(line)) return bad("the %%MatrixMarket banner must be the first line");
    if (!line.starts_with('#') && !line.starts_with('%')) {
      return octave ? std::optional(text.line_number() - 1) : std::nullopt;
    }
    line = absl::StripLeadingAsciiWhitespace(line.substr(1));
    if (absl::ConsumePrefix(&line, "type: ")) {
      if (octave) return bad(kSeveralVariables);
      // Other comments may have a type too, but hardly one of matrices, or just below a name.
      octave = after_name || line.ends_with(" matrix");
      if (octave && !IsStoredInFull(line)) {
        return not_a_table(absl::StrCat("the type ", Quoted(line)));
      }
    }
    if (octave && line.starts_with("ndims:")) return not_a_table("an array with 'ndims'");
    after_name = line.starts_with("name: ");
  }
}

}  // namespace tilewise
