#include "core/formats/csv_parser.h"

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/formats/column_choice.h"
#include "core/formats/csv_cells.h"
#include "core/formats/numbers.h"
#include "core/formats/option_text.h"

namespace tilewise {
namespace {

// Accountants write a dash for zero.
bool MeansMissing(std::string_view cell) { return IsPlaceholder(cell) && cell != "-"; }

std::string InColumn(const CsvLayout& layout, Index at) {
  return layout.names.empty() ? "" : ", in the column " + QuotedName(layout.names[at]);
}

// By its name where that is enough.
TableColumn KeyOf(const CsvLayout& layout, Index at) {
  if (layout.names.empty()) return at;
  const std::string& name = layout.names[at];
  if (IsEasyToType(name) && std::ranges::count(layout.names, name) == 1) return name;
  return at;
}

}  // namespace

std::optional<TextError> FindText(std::string_view row, const CsvLayout& layout,
                                  const ReadOptions& options) {
  constexpr size_t kMostAdvised = 20;
  const Cells cells = SplitCells(row, layout.separator);
  std::vector<Index> text;
  for (Index at = 0; at < std::min(std::ssize(cells), layout.width()); ++at) {
    if (layout.reads(at) && !MeansMissing(cells[at]) && !IsNumber(cells[at])) text.push_back(at);
  }
  if (text.empty()) return std::nullopt;
  TextError error = {0, text[0] + 1,
                     Quoted(cells[text[0]]) + " is not a number" + InColumn(layout, text[0])};
  if (!options.columns.empty()) {
    absl::StrAppend(&error.cause, "; to leave that column out, take it from ",
                    OptionName(options, "columns"));
    return error;
  }
  std::vector<TableColumn> advised;
  text.resize(std::min(text.size(), kMostAdvised));
  advised.reserve(text.size());
  for (const Index at : text) advised.push_back(KeyOf(layout, at));
  absl::StrAppend(&error.cause, "; to leave out ",
                  text.size() == 1 ? "that column" : "the columns of text", ", ",
                  options.exclude.empty() ? "pass " : "add ", ExcludeOption(options, advised));
  return error;
}

RowParser::RowParser(CsvLayout layout, char decimal, bool complex, ReadOptions options)
    : layout_(std::move(layout)),
      decimal_(decimal),
      complex_(complex),
      options_(std::move(options)) {}

void RowParser::Parse(std::string_view row, ParsedChunk& chunk) const {
  if (!layout_.IsRow(row)) return;
  // Only where the user names the decimal mark may anything split thousands.
  const bool thousands = options_.decimal.has_value();
  const Index parts = complex_ ? 2 : 1;
  const Index width = layout_.width();
  chunk.values.resize(chunk.values.size() + layout_.cols * parts);
  const std::span values = std::span(chunk.values).last(layout_.cols * parts);
  CellCursor cells(row, layout_.separator);
  for (Index at = 0; at < width; ++at) {
    const std::optional<std::string_view> cell = cells.Next();
    if (!cell && width > 1) {
      chunk.error = {0, at + 1, ExplainWidth(row)};
      return;
    }
    const Index place = layout_.places[at];
    if (place == kLeftOut) continue;
    const std::string_view text = cell.value_or("");
    // Nearly every cell ends here.
    if (const std::optional<double> real = ParseReal(text, decimal_)) {
      values[place * parts] = *real;
      continue;
    }
    std::optional<std::complex<double>> value = ParseCell(text, decimal_, thousands);
    if (!value && layout_.keeps_missing && MeansMissing(text)) {
      value = std::numeric_limits<double>::quiet_NaN();
    }
    if (!value) {
      chunk.error = Explain(row, text, at);
      return;
    }
    values[place * parts] = value->real();
    if (complex_) values[place * parts + 1] = value->imag();
  }
  while (const std::optional<std::string_view> cell = cells.Next()) {
    if (cell->empty()) continue;
    chunk.error = {0, width + 1, ExplainWidth(row)};
    return;
  }
}

TextError RowParser::Explain(std::string_view row, std::string_view cell, Index at) const {
  // A cell too many or too few moves the others into the wrong columns.
  if (FilledWidth(SplitCells(row, layout_.separator)) > layout_.width()) {
    return {0, layout_.width() + 1, ExplainWidth(row)};
  }
  if (MeansMissing(cell)) {
    return {0, at + 1,
            absl::StrCat(cell.empty() ? "the cell is empty" : Quoted(cell) + " is not a number",
                         InColumn(layout_, at), "; to read missing cells as NaN, pass ",
                         MissingOption(options_))};
  }
  if (!IsNumber(cell)) return FindText(row, layout_, options_).value_or(TextError{});
  return {
      0, at + 1,
      absl::StrCat(Quoted(cell), " is not a number as this file writes them, with '",
                   std::string(1, decimal_), "' before decimals; name the mark with ",
                   OptionName(options_, "decimal"), ", which also allows thousands separators")};
}

std::string RowParser::ExplainWidth(std::string_view row) const {
  return absl::StrCat("the row has ",
                      Count(FilledWidth(SplitCells(row, layout_.separator)), "cell"), ", but line ",
                      layout_.first_line, " has ", layout_.width());
}

}  // namespace tilewise
