// Readers that change another reader's blocks: its columns or its type.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <deque>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/formats/bands.h"
#include "core/formats/readers.h"
#include "core/host/host_copy.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

// Makes any number of blocks from each block of another reader.
class Adapter : public MatrixReader {
 public:
  const MatrixFileInfo& info() const final { return info_; }

  absl::StatusOr<std::optional<MatrixBlock>> Next() final {
    while (ready_.empty()) {
      ASSIGN_OR_RETURN(const std::optional<MatrixBlock> block, source_->Next());
      if (!block) return std::nullopt;
      ASSIGN_OR_RETURN(ready_, Adapt(*block));
    }
    MatrixBlock block = std::move(ready_.front());
    ready_.pop_front();
    return block;
  }

 protected:
  Adapter(std::unique_ptr<MatrixReader> source, ScalarType type, Index cols)
      : source_(std::move(source)), info_(source_->info()) {
    info_.type = type;
    info_.shape.cols = cols;
  }

  ScalarType source_type() const { return source_->info().type; }

 private:
  virtual absl::StatusOr<std::deque<MatrixBlock>> Adapt(const MatrixBlock& block) const = 0;

  std::unique_ptr<MatrixReader> source_;
  MatrixFileInfo info_;
  std::deque<MatrixBlock> ready_;
};

// Copies column `from_col` of one block to column `to_col` of another of the same height and order.
void CopyColumn(const MatrixBlock& from, Index from_col, MatrixBlock& to, Index to_col) {
  const Index size = std::ssize(from.data) / from.rect.shape().elements();
  const auto offset = [&](const MatrixBlock& block, Index row, Index col) {
    const bool by_rows = block.order == Order::kRowMajor;
    return size * (by_rows ? row * block.rect.cols + col : col * block.rect.rows + row);
  };
  for (Index row = 0; row < from.rect.rows; ++row) {
    std::memcpy(&to.data[offset(to, row, to_col)], &from.data[offset(from, row, from_col)], size);
  }
}

class ColumnMover final : public Adapter {
 public:
  ColumnMover(std::unique_ptr<MatrixReader> source, ScalarType type, Index cols,
              std::vector<Index> places)
      : Adapter(std::move(source), type, cols), places_(std::move(places)) {}

 private:
  // Columns that end up side by side stay in one block.
  absl::StatusOr<std::deque<MatrixBlock>> Adapt(const MatrixBlock& block) const override {
    const Rect rect = block.rect;
    std::vector<std::pair<Index, Index>> moves;  // to the matrix's column, from the block's
    for (Index col = 0; col < rect.cols; ++col) {
      if (places_[rect.col + col] != kLeftOut) moves.emplace_back(places_[rect.col + col], col);
    }
    std::ranges::sort(moves);
    std::deque<MatrixBlock> moved;
    for (Index first = 0, count = 0; first < std::ssize(moves); first += count) {
      const Index place = moves[first].first;
      count = 1;
      while (first + count < std::ssize(moves) && moves[first + count].first == place + count) {
        ++count;
      }
      moved.push_back({Rect{rect.row, place, rect.rows, count}, block.order,
                       std::string(block.data.size() / rect.cols * count, '\0')});
      for (Index col = 0; col < count; ++col) {
        CopyColumn(block, moves[first + col].second, moved.back(), col);
      }
    }
    return moved;
  }

  std::vector<Index> places_;
};

Index CountInfinities(std::string_view data, ScalarType type) {
  return Dispatch(type, [&]<Scalar T>() -> Index {
    const std::span parts(reinterpret_cast<const Real<T>*>(data.data()),
                          data.size() / sizeof(Real<T>));
    return std::ranges::count_if(parts, [](Real<T> part) { return std::isinf(part); });
  });
}

class Converter final : public Adapter {
 public:
  Converter(std::unique_ptr<MatrixReader> source, ScalarType type, Index cols, std::string name)
      : Adapter(std::move(source), type, cols), name_(std::move(name)) {}

 private:
  absl::StatusOr<std::deque<MatrixBlock>> Adapt(const MatrixBlock& block) const override {
    const ScalarType from = source_type();
    const ScalarType to = info().type;
    const Bands bands(block.rect.shape(), block.order, kBlockBytes / SizeOf(to));
    std::deque<MatrixBlock> converted;
    for (Index index = 0; index < bands.count(); ++index) {
      const Rect band = bands[index];
      const Shape column = {band.shape().elements(), 1};
      const std::string_view part =
          std::string_view(block.data)
              .substr(bands.Start(index) * SizeOf(from), column.rows * SizeOf(from));
      std::string data(column.rows * SizeOf(to), '\0');
      HostConvert(ConstView::Packed(part.data(), from, column),
                  View::Packed(data.data(), to, column));
      if (Promote(from, to) != to && CountInfinities(data, to) > CountInfinities(part, from)) {
        return absl::InvalidArgumentError(
            absl::StrCat(name_, ": holds a number too large for ", Name(to)));
      }
      converted.push_back(
          {Rect{block.rect.row + band.row, block.rect.col + band.col, band.rows, band.cols},
           block.order, std::move(data)});
    }
    return converted;
  }

  std::string name_;
};

}  // namespace

std::unique_ptr<MatrixReader> MoveColumns(std::unique_ptr<MatrixReader> reader,
                                          std::vector<Index> places) {
  const ScalarType type = reader->info().type;
  const Index cols = std::ssize(places) - std::ranges::count(places, kLeftOut);
  return std::make_unique<ColumnMover>(std::move(reader), type, cols, std::move(places));
}

absl::StatusOr<OpenedFile> WithChosenColumns(std::unique_ptr<MatrixReader> reader,
                                             const std::string& name, const ReadOptions& options) {
  constexpr Index kMostColumns = 1 << 22;
  if (!options.selects()) return OpenedFile{std::move(reader)};
  const Index width = reader->info().shape.cols;
  if (width > kMostColumns) {
    return absl::InvalidArgumentError(
        absl::StrCat(name, ": has ", width, " columns, and they can be chosen from at most ",
                     kMostColumns, "; load it whole, and index the matrix"));
  }
  ASSIGN_OR_RETURN(const std::vector<Index> chosen, ChooseColumns(name, width, {}, 0, options));
  return OpenedFile{MoveColumns(std::move(reader), PlacesOf(chosen, width))};
}

absl::StatusOr<std::unique_ptr<MatrixReader>> ReadAs(std::unique_ptr<MatrixReader> reader,
                                                     std::optional<ScalarType> type,
                                                     const std::string& name) {
  const ScalarType stored = reader->info().type;
  if (!type || type == stored) return reader;
  if (!IsFloating(*type) || (IsComplex(stored) && !IsComplex(*type))) {
    return absl::InvalidArgumentError(
        absl::StrCat(name, ": holds ", Name(stored), ", which does not convert to ", Name(*type)));
  }
  const Index cols = reader->info().shape.cols;
  return std::make_unique<Converter>(std::move(reader), *type, cols, name);
}

}  // namespace tilewise
