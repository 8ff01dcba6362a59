// Reads CSV and TSV in two passes: one for the shape, type and decimal mark, and one for the
// numbers.
#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/formats/csv_cells.h"
#include "core/formats/csv_decimal.h"
#include "core/formats/csv_layout.h"
#include "core/formats/npy.h"
#include "core/formats/parsed_text.h"
#include "core/formats/readers.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

// Parses the rows of one table. Thread-safe.
class RowParser {
 public:
  RowParser(const CsvLayout& layout, char decimal, bool complex, const ReadOptions& options)
      : separator_(layout.separator),
        decimal_(decimal),
        complex_(complex),
        index_cols_(layout.index_cols),
        width_(layout.index_cols + layout.cols),
        first_line_(layout.first_line),
        options_(options) {}

  void operator()(std::string_view line, ParsedChunk& chunk) const {
    // The first pass has refused the empty rows that stand for missing cells.
    if (IsEmptyRow(line, separator_)) return;
    // Only where the user names the decimal mark may the other mark split thousands.
    const bool thousands = options_.decimal.has_value();
    CellCursor cells(line, separator_);
    for (Index column = 1; column <= width_; ++column) {
      const std::optional<std::string_view> cell = cells.Next();
      if (cell && column <= index_cols_) continue;
      const auto value = cell ? ParseCell(*cell, decimal_, thousands) : std::nullopt;
      if (!value) {
        chunk.error = {0, column, cell ? ExplainCell(*cell) : ExplainWidth(line)};
        return;
      }
      chunk.values.push_back(value->real());
      if (complex_) chunk.values.push_back(value->imag());
    }
    while (const std::optional<std::string_view> cell = cells.Next()) {
      if (cell->empty()) continue;
      chunk.error = {0, width_ + 1, ExplainWidth(line)};
      return;
    }
  }

 private:
  [[gnu::cold]] std::string ExplainCell(std::string_view cell) const {
    if (cell.empty()) return "the cell is empty";
    if (!IsNumber(cell)) return absl::StrCat(Quoted(cell), " is not a number");
    return absl::StrCat(Quoted(cell), " is not a number as this file writes them, with '",
                        std::string(1, decimal_), "' before decimals; name the mark with ",
                        OptionName(options_, "decimal"),
                        ", which also allows thousands separators");
  }

  [[gnu::cold]] std::string ExplainWidth(std::string_view line) const {
    return absl::StrCat("the row has ", Count(FilledWidth(SplitCells(line, separator_)), "cell"),
                        ", but line ", first_line_, " has ", width_);
  }

  char separator_;
  char decimal_;
  bool complex_;
  Index index_cols_;
  Index width_;
  Index first_line_;
  ReadOptions options_;
};

// Whether a row of sound numbers has an imaginary unit, as opposed to the letters of "infinity".
bool HasImaginaryUnit(std::string_view line) {
  for (size_t at = line.find('i'); at != line.npos; at = line.find('i', at + 1)) {
    if (line.substr(at + 1, 1).find_first_of("nNtT") == line.npos) return true;
  }
  return absl::StrContains(line, 'j');
}

std::string_view WithoutIndex(std::string_view line, const CsvLayout& layout) {
  CellCursor cells(line, layout.separator);
  for (Index column = 0; column < layout.index_cols; ++column) cells.Next();
  return cells.rest();
}

absl::Status SeekBody(TextFile& text, const CsvLayout& layout) {
  RETURN_IF_ERROR(text.Rewind());
  for (Index line = 1; line < layout.body_line; ++line) RETURN_IF_ERROR(text.NextLine().status());
  return absl::OkStatus();
}

// Spares a file with a column of words a pass to its end.
absl::Status CheckFirstRow(const TextFile& text, const CsvLayout& layout, std::string_view line) {
  const Cells cells = SplitCells(line, layout.separator);
  for (Index at = layout.index_cols; at < std::ssize(cells) && !cells[at].empty(); ++at) {
    if (IsNumber(cells[at])) continue;
    return TextError{text.line_number(), at + 1, Quoted(cells[at]) + " is not a number"}.In(
        text.name());
  }
  return absl::OkStatus();
}

struct Measures {
  MatrixFileInfo info;
  char decimal = '.';
  // The first row with only separators since the last numbers.
  std::optional<Index> empty_row;
};

absl::StatusOr<Measures> Measure(TextFile& text, const CsvLayout& layout,
                                 const ReadOptions& options) {
  Measures found{.info = {.shape = {0, layout.cols}, .notes = layout.notes}};
  const auto missing_row = [&](Index line) {
    return TextError{line, 1, "the cell is empty, as is the rest of the row"}.In(text.name());
  };
  RETURN_IF_ERROR(SeekBody(text, layout));
  DecimalFinder decimals(layout);
  Index blank_rows = 0;
  Index blank_since_last_row = 0;
  while (true) {
    ASSIGN_OR_RETURN(const std::optional<std::string_view> line, text.NextLine());
    if (!line) break;
    if (IsEmptyRow(*line, layout.separator)) {
      if (layout.separator != ' ' && absl::StrContains(*line, layout.separator)) {
        if (!found.empty_row) found.empty_row = text.line_number();
      } else if (absl::StrContains(*line, '"')) {
        return missing_row(found.empty_row.value_or(text.line_number()));
      } else if (found.info.shape.rows > 0) {
        ++blank_since_last_row;
      }
      continue;
    }
    if (found.empty_row) return missing_row(*found.empty_row);
    if (found.info.shape.rows++ == 0) RETURN_IF_ERROR(CheckFirstRow(text, layout, *line));
    blank_rows += std::exchange(blank_since_last_row, 0);
    if (!options.decimal) decimals.AddRow(text.line_number(), *line);
    if (HasImaginaryUnit(WithoutIndex(*line, layout))) found.info.type = ScalarType::kComplex128;
  }
  if (blank_rows > 0) {
    found.info.notes.push_back(
        absl::StrCat(text.name(), ": skipped ", Count(blank_rows, "blank row")));
  }
  ASSIGN_OR_RETURN(found.decimal, options.decimal ? absl::StatusOr<char>(*options.decimal)
                                                  : decimals.Decimal(text.name(), options));
  return found;
}

// The shape, if the file is the one line that stands for an empty matrix.
absl::StatusOr<std::optional<Shape>> ReadEmptyShape(TextFile& text) {
  ASSIGN_OR_RETURN(const std::optional<std::string_view> first, text.NextLine());
  std::string_view sizes = first.value_or("");
  const size_t cross = absl::ConsumePrefix(&sizes, kEmptyCsvPrefix) ? sizes.find('x') : sizes.npos;
  Shape shape;
  if (cross == sizes.npos || !absl::SimpleAtoi(sizes.substr(0, cross), &shape.rows) ||
      !absl::SimpleAtoi(sizes.substr(cross + 1), &shape.cols) || !shape.empty()) {
    return std::nullopt;
  }
  RETURN_IF_ERROR(CheckDenseSize(text.name(), ScalarType::kFloat64, shape));
  ASSIGN_OR_RETURN(const std::optional<std::string_view> second, text.NextLine());
  return second ? std::nullopt : std::optional(shape);
}

class CsvReader : public MatrixReader {
 public:
  CsvReader(TextFile text, const RowParser& parser, MatrixFileInfo info, Index block_bytes)
      : info_(std::move(info)),
        text_(std::move(text), parser),
        blocks_(info_, Order::kRowMajor, block_bytes) {}

  const MatrixFileInfo& info() const override { return info_; }

  absl::StatusOr<std::optional<MatrixBlock>> Next() override {
    ASSIGN_OR_RETURN(std::optional<MatrixBlock> block, blocks_.Next(text_));
    if (block || blocks_.elements_seen() == info_.shape.elements()) return block;
    return absl::InvalidArgumentError(
        absl::StrCat(text_.name(), ": changed while it was being read"));
  }

 private:
  MatrixFileInfo info_;
  ParsedText text_;
  DenseBlocks blocks_;
};

}  // namespace

absl::StatusOr<OpenedFile> OpenCsv(TextFile text, const ReadOptions& options, Index block_bytes) {
  ASSIGN_OR_RETURN(const std::optional<Shape> empty, ReadEmptyShape(text));
  CsvLayout layout;
  Measures found{.info = {.shape = empty.value_or(Shape{})}};
  if (!empty) {
    RETURN_IF_ERROR(text.Rewind());
    ASSIGN_OR_RETURN(layout, FindCsvLayout(text, options));
    ASSIGN_OR_RETURN(found, Measure(text, layout, options));
    RETURN_IF_ERROR(SeekBody(text, layout));
  }
  const RowParser parser(layout, found.decimal, IsComplex(found.info.type), options);
  return OpenedFile{
      std::make_unique<CsvReader>(std::move(text), parser, std::move(found.info), block_bytes),
      std::move(layout.columns), found.empty_row};
}

}  // namespace tilewise
