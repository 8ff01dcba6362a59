#include "core/formats/csv_cells.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/formats/csv_rows.h"
#include "core/formats/numbers.h"

namespace tilewise {
namespace {

using std::ranges::all_of;
using std::ranges::any_of;

std::string_view Trim(std::string_view text) {
  while (!text.empty() && IsBlank(text.front())) text.remove_prefix(1);
  while (!text.empty() && IsBlank(text.back())) text.remove_suffix(1);
  return text;
}

// How much of the start of a cell has no separator, whatever it seems to have.
size_t EnclosedLength(std::string_view text, char separator) {
  constexpr size_t kMostPairBytes = 128;
  size_t start = 0;
  while (start < text.size() && text[start] != separator && IsBlank(text[start])) ++start;
  text.remove_prefix(start);
  if (text.starts_with('"')) return start + std::min(AfterClosingQuote(text, 1), text.size());
  if (!text.starts_with('(')) return start;
  const std::string_view pair = text.substr(0, text.substr(0, kMostPairBytes).find(')') + 1);
  return ParseFortranComplex(pair) ? start + pair.size() : start;
}

}  // namespace

Index CsvLine::last_number() const { return number + std::ranges::count(text, kInnerLineEnd); }

size_t AfterClosingQuote(std::string_view text, size_t from) {
  // Two quotes stand for one.
  for (size_t at = text.find('"', from); at != text.npos; at = text.find('"', at + 2)) {
    if (!text.substr(at + 1).starts_with('"')) return at + 1;
  }
  return text.npos;
}

std::optional<std::string_view> CellCursor::Next() {
  if (separator_ == ' ') {
    rest_ = Trim(rest_);
    done_ = rest_.empty();
  }
  if (done_) return std::nullopt;
  const bool plain = rest_.empty() || absl::ascii_isdigit(rest_[0]) || rest_[0] == '-';
  size_t end = plain ? 0 : EnclosedLength(rest_, separator_);
  // A search through the library pays only for long cells.
  constexpr size_t kShortCell = 6;
  const size_t near = separator_ == ' ' ? rest_.size() : std::min(end + kShortCell, rest_.size());
  const char other = separator_ == ' ' ? '\t' : separator_;
  while (end < near && rest_[end] != separator_ && rest_[end] != other) ++end;
  if (end == near) end = std::min(rest_.find(separator_, end), rest_.size());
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
  return all_of(line, [&](char c) { return IsBlank(c) || c == '"' || c == separator; });
}

bool IsProse(std::string_view line, char separator) {
  return line.starts_with("# ") || line.ends_with(':') || line.ends_with('.') ||
         (separator != ' ' && absl::StrContains(line, std::string{separator, ' '}));
}

bool IsMissing(std::string_view cell) {
  constexpr std::string_view kMissing[] = {"", "na", "n/a", "null", "none", "#n/a", "<na>", "\\n"};
  return (cell.starts_with('#') && (cell.ends_with('!') || cell.ends_with('?'))) ||
         any_of(kMissing, [&](auto mark) { return absl::EqualsIgnoreCase(cell, mark); });
}

bool IsPlaceholder(std::string_view cell) {
  return IsMissing(cell) || cell == "?" || cell == "-" || cell == "." || cell == "missing";
}

bool IsMeantAsNumber(std::string_view cell) {
  // Signs, brackets, currencies and limits, as in "<0.5", may come before the first digit.
  const size_t start = cell.find_first_not_of("+-.,($\"'<>=~ −€£≈≤≥");
  const bool wide_digit = cell.size() > 2 && cell >= "０" && cell.substr(0, 3) <= "９";
  return (IsNumber(cell) && !IsBoolean(cell)) ||
         (start != cell.npos && absl::ascii_isdigit(cell[start])) || wide_digit ||
         (!cell.empty() && IsMissing(cell));
}

bool IsWord(std::string_view cell) { return !IsMeantAsNumber(cell) && !IsPlaceholder(cell); }

bool IsBoolean(std::string_view cell) {
  return absl::EqualsIgnoreCase(cell, "true") || absl::EqualsIgnoreCase(cell, "false");
}

bool IsWhole(std::string_view cell) {
  if (cell.starts_with('-')) cell.remove_prefix(1);
  return !cell.empty() && all_of(cell, absl::ascii_isdigit);
}

bool IsNumber(std::string_view cell) {
  return ParseCell(cell, '.', true) || ParseCell(cell, ',', true);
}

bool AllNumbers(const Cells& cells) {
  return FilledWidth(cells) > 0 &&
         all_of(cells, [](auto cell) { return cell.empty() || IsNumber(cell); });
}

bool CountsFrom(Index first, std::span<const std::string_view> cells) {
  return all_of(cells, [&](auto cell) { return cell == absl::StrCat(first++); });
}

bool AreRisingWholes(std::span<const std::string_view> cells) {
  const auto falls = [](auto a, auto b) {
    return std::pair(a.size(), a) >= std::pair(b.size(), b);
  };
  return all_of(cells, IsWhole) && std::ranges::adjacent_find(cells, falls) == cells.end();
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
  if (IsBoolean(cell)) return absl::EqualsIgnoreCase(cell, "true") ? 1 : 0;
  if (absl::StrContains(cell, "−")) return ParseCell(WithPlainMinus(cell), decimal, thousands);
  if (!thousands) return std::nullopt;
  const char mark = decimal == '.' ? ',' : '.';
  std::string digits(cell);
  if (!absl::StrContains(cell, mark)) {
    // Plain, no-break, thin and narrow no-break spaces.
    const std::string_view to(&mark, 1);
    absl::StrReplaceAll({{" ", to}, {"\u00A0", to}, {"\u2009", to}, {"\u202F", to}}, &digits);
  }
  if (!HasThousands(digits, mark)) return std::nullopt;
  std::erase(digits, mark);
  return ParseReal(digits, decimal);
}

}  // namespace tilewise
