// Reads CSV and TSV in two passes: one for the shape, type and decimal mark, and one for the
// numbers.
#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/formats/csv_cells.h"
#include "core/formats/csv_comments.h"
#include "core/formats/csv_decimal.h"
#include "core/formats/csv_layout.h"
#include "core/formats/csv_parser.h"
#include "core/formats/csv_rows.h"
#include "core/formats/csv_total.h"
#include "core/formats/npy.h"
#include "core/formats/option_text.h"
#include "core/formats/parsed_text.h"
#include "core/formats/readers.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

// Whether a row may have a complex number. The letters of "infinity" are no imaginary unit.
bool MayBeComplex(std::string_view row) {
  for (size_t at = row.find('i'); at != row.npos; at = row.find('i', at + 1)) {
    if (row.substr(at + 1, 1).find_first_of("nNtT") == row.npos) return true;
  }
  return absl::StrContains(row, 'j') || absl::StrContains(row, '(');
}

bool HasComplexNumber(std::string_view row, const CsvLayout& layout) {
  if (!MayBeComplex(row)) return false;
  CellCursor cells(row, layout.separator);
  for (Index at = 0; at < layout.width(); ++at) {
    const std::string_view cell = cells.Next().value_or("");
    const bool ends_so = cell.ends_with('i') || cell.ends_with('j') || cell.ends_with(')');
    if (ends_so && layout.reads(at) && IsNumber(cell)) return true;
  }
  return false;
}

absl::Status SeekBody(TextFile& text, const CsvLayout& layout) {
  RETURN_IF_ERROR(text.Rewind());
  for (Index line = 1; line < layout.body_line; ++line) RETURN_IF_ERROR(text.NextLine().status());
  return absl::OkStatus();
}

struct Measures {
  MatrixFileInfo info;
  char decimal = '.';
  // The first row with only separators since the last numbers.
  std::optional<Index> empty_row;
  // Some row has several lines.
  bool joined = false;
  // The row of totals that is left out.
  std::optional<std::string> total;
};

// The first pass.
class Measurer {
 public:
  Measurer(TextFile& text, const CsvLayout& layout, const ReadOptions& options)
      : text_(text),
        name_(text.name()),
        rows_(text, layout.separator),
        layout_(layout),
        options_(options),
        decimals_(layout),
        found_{.info = {.shape = {0, layout.cols}, .notes = layout.notes}} {}

  absl::StatusOr<Measures> Run() && {
    while (true) {
      ASSIGN_OR_RETURN(const std::optional<std::string_view> line, rows_.Next());
      if (!line) break;
      RETURN_IF_ERROR(layout_.IsRow(*line) ? AddRow(*line) : PassOver(*line));
    }
    Note("skipped ", blank_rows_, "blank row", "");
    Note("skipped ", comments_, "comment", " below the header");
    Note("read ", missing_rows_, "empty row", " as NaN");
    found_.joined = rows_.joined();
    ASSIGN_OR_RETURN(found_.decimal, options_.decimal ? absl::StatusOr<char>(*options_.decimal)
                                                      : decimals_.Decimal(name_, options_));
    if (last_total_) RETURN_IF_ERROR(SettleTotal(*last_total_));
    return std::move(found_);
  }

 private:
  absl::Status AddRow(std::string_view row) {
    const bool labelled = IsLabelledTotal(row, layout_);
    // An empty row may set a total apart.
    if (found_.empty_row && (!labelled || last_total_)) return RefuseEmptyRow(*found_.empty_row);
    last_total_ = labelled ? std::optional<std::string>(row) : std::nullopt;
    labelled_rows_ += labelled;
    empty_row_above_ = found_.empty_row;
    // This spares a file with a column of words a pass to its end.
    if (found_.info.shape.rows++ == 0) {
      if (std::optional<TextError> error = FindText(row, layout_, options_)) {
        error->line = rows_.line_number();
        return error->In(name_);
      }
    }
    blank_rows_ += std::exchange(blank_since_last_row_, 0);
    if (layout_.keeps_missing && IsEmptyRow(row, layout_.separator)) ++missing_rows_;
    if (!options_.decimal) decimals_.AddRow(rows_.line_number(), row);
    if (!IsComplex(found_.info.type) && HasComplexNumber(row, layout_)) {
      found_.info.type = ScalarType::kComplex128;
    }
    return absl::OkStatus();
  }

  absl::Status PassOver(std::string_view line) {
    if (layout_.IsComment(line)) {
      ++comments_;
      if (!line.starts_with("# name: ")) return absl::OkStatus();
      return TextError{rows_.line_number(), 1, std::string(kSeveralVariables)}.In(name_);
    }
    if (layout_.separator != ' ' && absl::StrContains(line, layout_.separator)) {
      if (!found_.empty_row) found_.empty_row = rows_.line_number();
    } else if (absl::StrContains(line, '"')) {
      return RefuseEmptyRow(found_.empty_row.value_or(rows_.line_number()));
    } else if (found_.info.shape.rows > 0) {
      ++blank_since_last_row_;
    }
    return absl::OkStatus();
  }

  // Only a table that ends with such a label pays for this pass.
  absl::Status SettleTotal(const std::string& total) {
    CsvLayout lenient = layout_;
    lenient.keeps_missing = true;
    const RowParser parser(lenient, found_.decimal, IsComplex(found_.info.type), options_);
    RETURN_IF_ERROR(SeekBody(text_, layout_));
    ASSIGN_OR_RETURN(const bool adds_up, AddsUp(total, {text_, layout_.separator}, parser));
    if (adds_up && labelled_rows_ == 1) {
      --found_.info.shape.rows;
      found_.total = total;
      found_.info.notes.push_back(name_ + ": skipped the last row, which is the others' total");
      return absl::OkStatus();
    }
    found_.info.notes.push_back(name_ + ": the last row seems to be a total, and was read too");
    return empty_row_above_ ? RefuseEmptyRow(*empty_row_above_) : absl::OkStatus();
  }

  absl::Status RefuseEmptyRow(Index line) const {
    return TextError{line, 1,
                     "the cell is empty, as is the rest of the row; to read missing cells as NaN, "
                     "pass " +
                         MissingOption(options_)}
        .In(name_);
  }

  void Note(std::string_view verb, Index count, std::string_view noun, std::string_view end) {
    if (count == 0) return;
    found_.info.notes.push_back(absl::StrCat(name_, ": ", verb, Count(count, noun), end));
  }

  TextFile& text_;
  std::string name_;
  CsvRows rows_;
  const CsvLayout& layout_;
  const ReadOptions& options_;
  DecimalFinder decimals_;
  Measures found_;
  Index blank_rows_ = 0;
  Index blank_since_last_row_ = 0;
  Index comments_ = 0;
  Index missing_rows_ = 0;
  // How many rows are labelled as totals, and the latest row if it is one of them.
  Index labelled_rows_ = 0;
  std::optional<std::string> last_total_;
  std::optional<Index> empty_row_above_;
};

// The second pass.
ParsedText ParseRows(TextFile text, const CsvLayout& layout, const Measures& found,
                     const ReadOptions& options) {
  const auto parser =
      std::make_shared<const RowParser>(layout, found.decimal, IsComplex(found.info.type), options);
  const auto parse = [parser, total = found.total](std::string_view row, ParsedChunk& chunk) {
    // A chunk's lines keep the first half of Windows' line end.
    if (!total || absl::StripSuffix(row, "\r") != *total) parser->Parse(row, chunk);
  };
  if (!found.joined) return {std::move(text), parse};
  return {std::move(text),
          [parse](std::string_view row, ParsedChunk& chunk) {
            parse(row, chunk);
            if (!chunk.error) chunk.lines += std::ranges::count(row, kInnerLineEnd);
          },
          [separator = layout.separator](TextFile& file) {
            return CsvRows(file, separator).NextChunk();
          }};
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
  CsvReader(TextFile text, const CsvLayout& layout, const Measures& found,
            const ReadOptions& options, Index block_bytes)
      : info_(found.info),
        text_(ParseRows(std::move(text), layout, found, options)),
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
  const std::string name = text.name();
  ASSIGN_OR_RETURN(const std::optional<Shape> empty, ReadEmptyShape(text));
  CsvLayout layout;
  Measures found{.info = {.shape = empty.value_or(Shape{})}};
  if (!empty) {
    RETURN_IF_ERROR(text.Rewind());
    ASSIGN_OR_RETURN(layout, FindCsvLayout(text, options));
    RETURN_IF_ERROR(SeekBody(text, layout));
    ASSIGN_OR_RETURN(found, Measurer(text, layout, options).Run());
    RETURN_IF_ERROR(SeekBody(text, layout));
  }
  auto reader = std::make_unique<CsvReader>(std::move(text), layout, found, options, block_bytes);
  if (empty) return WithChosenColumns(std::move(reader), name, options);
  return OpenedFile{std::move(reader), std::move(layout.columns), found.empty_row};
}

}  // namespace tilewise
