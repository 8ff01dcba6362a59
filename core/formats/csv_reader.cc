// Reads CSV and TSV in two passes: one for the shape and type, and one for the numbers.
#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/formats/csv_cells.h"
#include "core/formats/csv_layout.h"
#include "core/formats/parsed_text.h"
#include "core/formats/readers.h"
#include "core/npy.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

[[gnu::cold]] std::string ExplainCell(std::string_view cell, const CsvLayout& layout) {
  if (cell.empty()) return "the cell is empty";
  const bool other_marks = ParseCell(cell, '.', true) || ParseCell(cell, ',', true);
  return absl::StrCat(Quoted(cell), " is not a number",
                      other_marks ? absl::StrCat(" as this file writes them, with '",
                                                 std::string(1, layout.decimal),
                                                 "' before decimals; name the mark with --decimal, "
                                                 "which also allows thousands separators")
                                  : "");
}

[[gnu::cold]] std::string ExplainWidth(std::string_view line, const CsvLayout& layout) {
  return absl::StrCat("the row has ",
                      Count(FilledWidth(SplitCells(line, layout.separator)), "cell"), ", but line ",
                      layout.first_line, " has ", layout.cols);
}

void ParseRow(const CsvLayout& layout, bool complex, std::string_view line, ParsedChunk& chunk) {
  if (IsBlankRow(line, layout.separator)) return;
  CellCursor cells(line, layout.separator);
  for (Index column = 1; column <= layout.cols; ++column) {
    const std::optional<std::string_view> cell = cells.Next();
    const auto value = cell ? ParseCell(*cell, layout.decimal, layout.thousands) : std::nullopt;
    if (!value) {
      chunk.error = {0, column, cell ? ExplainCell(*cell, layout) : ExplainWidth(line, layout)};
      return;
    }
    chunk.values.push_back(value->real());
    if (complex) chunk.values.push_back(value->imag());
  }
  while (const std::optional<std::string_view> cell = cells.Next()) {
    if (cell->empty()) continue;
    chunk.error = {0, layout.cols + 1, ExplainWidth(line, layout)};
    return;
  }
}

// Whether a row of sound numbers has an imaginary unit, as opposed to the letters of "infinity".
bool HasImaginaryUnit(std::string_view line) {
  for (size_t at = line.find('i'); at != line.npos; at = line.find('i', at + 1)) {
    if (line.substr(at + 1, 1).find_first_of("nNtT") == line.npos) return true;
  }
  return absl::StrContains(line, 'j');
}

absl::Status SeekFirstRow(TextFile& text, const CsvLayout& layout) {
  RETURN_IF_ERROR(text.Rewind());
  for (Index line = 1; line < layout.first_line; ++line) RETURN_IF_ERROR(text.NextLine().status());
  return absl::OkStatus();
}

absl::Status CheckFirstRow(const std::string& name, const CsvLayout& layout,
                           std::string_view line) {
  ParsedChunk parsed;
  ParseRow(layout, false, line, parsed);
  if (!parsed.error) return absl::OkStatus();
  parsed.error->line = layout.first_line;
  if (layout.doubtful_first_line) {
    absl::StrAppend(&parsed.error->cause, "; if the line is a header, pass --skip-rows ",
                    layout.first_line);
  }
  return parsed.error->In(name);
}

absl::StatusOr<MatrixFileInfo> Measure(TextFile& text, const CsvLayout& layout) {
  MatrixFileInfo info{.shape = {0, layout.cols}, .notes = layout.notes};
  RETURN_IF_ERROR(SeekFirstRow(text, layout));
  Index blank_rows = 0;
  Index blank_since_last_row = 0;
  while (true) {
    ASSIGN_OR_RETURN(const std::optional<std::string_view> line, text.NextLine());
    if (!line) break;
    if (IsBlankRow(*line, layout.separator)) {
      ++blank_since_last_row;
      continue;
    }
    if (info.shape.rows++ == 0) RETURN_IF_ERROR(CheckFirstRow(text.name(), layout, *line));
    blank_rows += std::exchange(blank_since_last_row, 0);
    if (HasImaginaryUnit(*line)) info.type = ScalarType::kComplex128;
  }
  if (blank_rows > 0) {
    info.notes.push_back(absl::StrCat(text.name(), ": skipped ", Count(blank_rows, "blank row")));
  }
  return info;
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
  CsvReader(TextFile text, const CsvLayout& layout, MatrixFileInfo info, Index block_bytes)
      : info_(std::move(info)),
        text_(std::move(text),
              [layout, complex = IsComplex(info_.type)](std::string_view line, ParsedChunk& chunk) {
                ParseRow(layout, complex, line, chunk);
              }),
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

absl::StatusOr<std::unique_ptr<MatrixReader>> OpenCsv(TextFile text, const ReadOptions& options,
                                                      Index block_bytes) {
  ASSIGN_OR_RETURN(const std::optional<Shape> empty, ReadEmptyShape(text));
  CsvLayout layout;
  MatrixFileInfo info{.shape = empty.value_or(Shape{})};
  if (!empty) {
    RETURN_IF_ERROR(text.Rewind());
    ASSIGN_OR_RETURN(layout, FindCsvLayout(text, options));
    ASSIGN_OR_RETURN(info, Measure(text, layout));
    RETURN_IF_ERROR(SeekFirstRow(text, layout));
  }
  return std::make_unique<CsvReader>(std::move(text), layout, std::move(info), block_bytes);
}

}  // namespace tilewise
