#include "core/formats/csv_cells.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "core/formats/numbers.h"

namespace tilewise {
namespace {

bool IsBlank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

std::string_view Trim(std::string_view text) {
  while (!text.empty() && IsBlank(text.front())) text.remove_prefix(1);
  while (!text.empty() && IsBlank(text.back())) text.remove_suffix(1);
  return text;
}

}  // namespace

std::optional<std::string_view> CellCursor::Next() {
  if (separator_ == ' ') {
    rest_ = Trim(rest_);
    done_ = rest_.empty();
  }
  if (done_) return std::nullopt;
  size_t end = 0;
  for (bool quoted = false; end < rest_.size(); ++end) {
    const char c = rest_[end];
    if (c == '"') quoted = !quoted;
    if (!quoted && (c == separator_ || (separator_ == ' ' && c == '\t'))) break;
  }
  const std::string_view cell = Trim(rest_.substr(0, end));
  done_ = end == rest_.size();
  rest_.remove_prefix(done_ ? end : end + 1);
  quoted_ = cell.size() >= 2 && cell.front() == '"' && cell.back() == '"';
  return quoted_ ? Trim(cell.substr(1, cell.size() - 2)) : cell;
}

Cells SplitCells(std::string_view line, char separator) {
  Cells cells;
  CellCursor cursor(line, separator);
  for (auto cell = cursor.Next(); cell && std::ssize(cells) <= kMaxCsvColumns;
       cell = cursor.Next()) {
    cells.push_back(*cell);
  }
  return cells;
}

Index FilledWidth(const Cells& cells) {
  Index width = std::ssize(cells);
  while (width > 0 && cells[width - 1].empty()) --width;
  return width;
}

bool IsEmptyRow(std::string_view line, char separator) {
  return std::ranges::all_of(line,
                             [&](char c) { return IsBlank(c) || c == '"' || c == separator; });
}

bool IsWhole(std::string_view cell) {
  if (cell.starts_with('-')) cell.remove_prefix(1);
  return !cell.empty() && std::ranges::all_of(cell, absl::ascii_isdigit);
}

bool IsNumber(std::string_view cell) {
  return ParseCell(cell, '.', true) || ParseCell(cell, ',', true);
}

bool AllNumbers(const Cells& cells) {
  return FilledWidth(cells) > 0 &&
         std::ranges::all_of(cells, [](auto cell) { return cell.empty() || IsNumber(cell); });
}

std::string WithPlainMinus(std::string_view cell) {
  return absl::StrReplaceAll(cell, {{"−", "-"}});
}

bool HasThousands(std::string_view cell, char mark) {
  if (cell.starts_with('-') || cell.starts_with('+')) cell.remove_prefix(1);
  const std::string_view whole = cell.substr(0, cell.find(mark == ',' ? '.' : ','));
  if (whole.size() < 5 || whole.size() % 4 == 0 || whole[0] == '0') return false;
  for (size_t i = 0; i < whole.size(); ++i) {
    const bool at_mark = (whole.size() - i) % 4 == 0;
    if (at_mark ? whole[i] != mark : !absl::ascii_isdigit(whole[i])) return false;
  }
  return cell.find(mark, whole.size()) == std::string_view::npos;
}

std::optional<std::complex<double>> ParseCell(std::string_view cell, char decimal, bool thousands) {
  if (const auto value = ParseComplex(cell, decimal)) return value;
  if (absl::StrContains(cell, "−")) return ParseCell(WithPlainMinus(cell), decimal, thousands);
  const char mark = decimal == '.' ? ',' : '.';
  if (!thousands || !HasThousands(cell, mark)) return std::nullopt;
  std::string digits(cell);
  std::erase(digits, mark);
  return ParseReal(digits, decimal);
}

}  // namespace tilewise
