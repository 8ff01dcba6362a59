#include "core/formats/csv_rows.h"

#include "absl/strings/str_cat.h"
#include "core/formats/csv_cells.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

// A quote within a cell, as in 5" disk, opens nothing.
bool LeavesQuoteOpen(std::string_view line, char separator) {
  for (size_t at = line.find('"'); at != line.npos; at = line.find('"', at)) {
    size_t start = at;
    while (start > 0 && line[start - 1] != separator && IsBlank(line[start - 1])) --start;
    const bool opens =
        start == 0 || line[start - 1] == separator || (separator == ' ' && start < at);
    at = opens ? AfterClosingQuote(line, at + 1) : at + 1;
    if (at == line.npos) return true;
  }
  return false;
}

}  // namespace

absl::StatusOr<std::optional<std::string_view>> CsvRows::Next() {
  ASSIGN_OR_RETURN(const std::optional<std::string_view> line, text_.NextLine());
  line_number_ = text_.line_number();
  if (!line || !LeavesQuoteOpen(*line, separator_) || line->starts_with("# ")) return line;
  row_ = *line;
  RETURN_IF_ERROR(AppendUntilClosed());
  return std::string_view(row_);
}

absl::Status CsvRows::AppendUntilClosed() {
  const TextError unclosed = {line_number_, std::ssize(SplitCells(row_, separator_)),
                              "a quote opens the cell, but none closes it; the file may be "
                              "truncated or damaged"};
  while (row_.size() <= kMaxLineBytes) {
    ASSIGN_OR_RETURN(const std::optional<std::string_view> line, text_.NextLine());
    if (!line) break;
    (row_ += kInnerLineEnd) += *line;
    const size_t closed = AfterClosingQuote(*line, 0);
    if (closed == line->npos) continue;
    // Two stray quotes must not swallow the rows between them.
    const std::string_view rest = line->substr(closed);
    const std::string_view tail = rest.substr(0, rest.find(separator_));
    if (tail.find_first_not_of(" \t") != tail.npos) break;
    if (!LeavesQuoteOpen(rest, separator_)) return absl::OkStatus();
  }
  return unclosed.In(text_.name());
}

absl::StatusOr<std::string> CsvRows::NextChunk() {
  std::string chunk;
  while (chunk.size() < kChunkBytes) {
    ASSIGN_OR_RETURN(const std::optional<std::string_view> row, Next());
    if (!row) break;
    absl::StrAppend(&chunk, *row, "\n");
  }
  return chunk;
}

}  // namespace tilewise
