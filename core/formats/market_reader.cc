// Reads the entries of a Matrix Market file.
#include <charconv>
#include <complex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/formats/entry_sum.h"
#include "core/formats/market_header.h"
#include "core/formats/numbers.h"
#include "core/formats/parsed_text.h"
#include "core/formats/readers.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

// Walks along the numbers of one line.
class Fields {
 public:
  explicit Fields(std::string_view line) : at_(line.data()), end_(at_ + line.size()) { Skip(); }

  bool done() const { return at_ == end_; }
  bool comment() const { return *at_ == '%'; }
  Index column() const { return column_; }
  std::string_view word() const { return {at_, std::find_if(at_, end_, IsBlank)}; }

  bool Take(double& value) { return Advance(ScanReal(at_, end_, '.', value)); }
  // Takes an index from 1 to `limit`.
  bool Take(Index& index, Index limit) {
    const auto [end, error] = std::from_chars(at_ + (!done() && *at_ == '+'), end_, index);
    return error == std::errc() && index >= 1 && index <= limit && Advance(end);
  }

 private:
  static bool IsBlank(char c) { return c == ' ' || c == '\t' || c == '\r'; }
  void Skip() {
    while (at_ != end_ && IsBlank(*at_)) ++at_;
  }
  bool Advance(const char* to) {
    if (to == nullptr || (to != end_ && !IsBlank(*to))) return false;
    at_ = to;
    ++column_;
    Skip();
    return true;
  }

  const char* at_;
  const char* end_;
  Index column_ = 1;
};

// Explains why `fields` could not go on.
[[gnu::cold]] TextError Explain(const MarketHeader& header, const Fields& fields) {
  const Index indices = header.coordinate ? 2 : 0;
  const Index wanted = indices + header.parts;
  const Index column = fields.column();
  if (fields.done() || column > wanted) {
    return {0, column,
            absl::StrCat("an entry of this file has ", Count(wanted, "number"),
                         ", but the line has ", fields.done() ? "fewer" : "more")};
  }
  if (column > indices) return {0, column, absl::StrCat(Quoted(fields.word()), " is not a number")};
  return {0, column,
          absl::StrCat(Quoted(fields.word()), " is not a ", column == 1 ? "row" : "column",
                       " index in the range 1 to ",
                       column == 1 ? header.shape.rows : header.shape.cols)};
}

void ParseEntry(const MarketHeader& header, std::string_view line, ParsedChunk& chunk) {
  Fields fields(line);
  if (fields.done() || fields.comment()) return;
  Index row = 0;
  Index col = 0;
  double real = 1;
  double imag = 0;
  const bool sound = (!header.coordinate || (fields.Take(row, header.shape.rows) &&
                                             fields.Take(col, header.shape.cols))) &&
                     (header.parts < 1 || fields.Take(real)) &&
                     (header.parts < 2 || fields.Take(imag)) && fields.done();
  if (!sound) {
    chunk.error = Explain(header, fields);
    return;
  }
  if (header.coordinate) {
    if (row == col && header.symmetry == Symmetry::kSkew && (real != 0 || imag != 0)) {
      chunk.error = {0, 1, "the diagonal of a skew-symmetric matrix must be zero"};
    }
    chunk.places.push_back(row - 1 + (col - 1) * header.shape.rows);
  }
  chunk.values.push_back(real);
  if (header.parts == 2) chunk.values.push_back(imag);
}

std::complex<double> Mirrored(Symmetry symmetry, std::complex<double> value) {
  switch (symmetry) {
    case Symmetry::kGeneral:
    case Symmetry::kSymmetric:
      return value;
    case Symmetry::kSkew:
      return -value;
    case Symmetry::kHermitian:
      return std::conj(value);
  }
  __builtin_unreachable();
}

class MarketReader : public MatrixReader {
 public:
  MarketReader(TextFile text, const MarketHeader& header, Index block_bytes)
      : header_(header),
        info_{header.type(), header.shape},
        block_bytes_(block_bytes),
        text_(std::move(text), [header](std::string_view line,
                                        ParsedChunk& chunk) { ParseEntry(header, line, chunk); }),
        dense_(info_, Order::kColumnMajor, block_bytes) {}

  const MatrixFileInfo& info() const override { return info_; }

  absl::StatusOr<std::optional<MatrixBlock>> Next() override {
    if (!header_.coordinate && header_.symmetry == Symmetry::kGeneral) {
      ASSIGN_OR_RETURN(std::optional<MatrixBlock> block, dense_.Next(text_));
      if (!block) RETURN_IF_ERROR(CheckCount(dense_.elements_seen()));
      return block;
    }
    if (!sum_) summed_ = SumEntries(sum_.emplace(text_.name(), info_, block_bytes_));
    RETURN_IF_ERROR(summed_);
    return sum_->Next();
  }

 private:
  absl::Status CheckCount(Index found) const {
    if (found == header_.entries) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat(text_.name(), ": the header promises ",
                                                   header_.entries, " entries, but the file has ",
                                                   found));
  }

  absl::Status SumEntries(EntrySum& sum) {
    const Index n = header_.shape.rows;
    const size_t parts = header_.parts == 2 ? 2 : 1;
    // An array file goes down the columns of its lower triangle.
    const Index below = header_.symmetry == Symmetry::kSkew ? 1 : 0;
    Index next_in_triangle = below;
    const bool checked = header_.coordinate && header_.symmetry != Symmetry::kGeneral;
    Index found = 0;
    while (true) {
      ASSIGN_OR_RETURN(const std::optional<ParsedChunk> chunk, text_.Next());
      if (!chunk) return CheckCount(found);
      for (size_t i = 0; i < chunk->values.size() / parts; ++i) {
        if (++found > header_.entries) continue;
        const std::complex value(chunk->values[i * parts],
                                 parts == 2 ? chunk->values[i * 2 + 1] : 0.0);
        const Index place = header_.coordinate ? chunk->places[i] : next_in_triangle;
        sum.Add(place, value, checked ? EntrySum::kListed : EntrySum::kUnchecked);
        if (header_.symmetry == Symmetry::kGeneral) continue;
        const Index row = place % n;
        const Index col = place / n;
        if (row != col)
          sum.Add(col + row * n, Mirrored(header_.symmetry, value),
                  checked ? EntrySum::kMirrored : EntrySum::kUnchecked);
        next_in_triangle = row + 1 < n ? place + 1 : (col + 1) * (n + 1) + below;
      }
      RETURN_IF_ERROR(sum.LimitMemory());
    }
  }

  MarketHeader header_;
  MatrixFileInfo info_;
  Index block_bytes_;
  ParsedText text_;
  DenseBlocks dense_;
  std::optional<EntrySum> sum_;
  absl::Status summed_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<MatrixReader>> OpenMatrixMarket(TextFile text, Index block_bytes) {
  ASSIGN_OR_RETURN(const MarketHeader header, ReadMarketHeader(text));
  return std::make_unique<MarketReader>(std::move(text), header, block_bytes);
}

}  // namespace tilewise
