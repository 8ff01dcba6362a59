// Stacks row shards into one matrix.
#include <cstring>
#include <deque>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/formats/npy.h"
#include "core/formats/readers.h"
#include "core/host/host_copy.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

// Thousands of shards would each say the same.
constexpr Index kMaxNotes = 20;

void Widen(MatrixBlock& block, ScalarType from, ScalarType to) {
  const Shape column = {block.rect.shape().elements(), 1};
  std::string wide(column.rows * SizeOf(to), '\0');
  HostConvert(ConstView::Packed(block.data.data(), from, column),
              View::Packed(wide.data(), to, column));
  block.data = std::move(wide);
}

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

// A block of whole rows stays one block. Any other falls apart into its columns.
std::deque<MatrixBlock> MoveColumns(const MatrixBlock& block, const std::vector<Index>& places) {
  const Rect rect = block.rect;
  std::deque<MatrixBlock> moved;
  if (rect.cols == std::ssize(places)) {
    moved.push_back(block);
    for (Index col = 0; col < rect.cols; ++col) CopyColumn(block, col, moved[0], places[col]);
    return moved;
  }
  for (Index col = 0; col < rect.cols; ++col) {
    moved.push_back({Rect{rect.row, places[rect.col + col], rect.rows, 1}, block.order,
                     std::string(block.data.size() / rect.cols, '\0')});
    CopyColumn(block, col, moved.back(), 0);
  }
  return moved;
}

// Keeps one shard open at a time, however many there are.
class StackedReader : public MatrixReader {
 public:
  explicit StackedReader(const ReadOptions& options) : options_(options) {}

  absl::Status Append(MatrixInput input, bool last) {
    ASSIGN_OR_RETURN(const OpenedFile file, Open(input, kBlockBytes));
    const MatrixFileInfo& shard = file.reader->info();
    if (shards_.empty()) info_ = {shard.type, {0, shard.shape.cols}, shard.vector};
    if (shard.shape.cols != info_.shape.cols) {
      return absl::InvalidArgumentError(
          absl::StrCat(input.name, ": has ", shard.shape.cols, " columns, but ",
                       shards_[0].input.name, " has ", info_.shape.cols, "; shards stack by rows"));
    }
    if (file.empty_last_row && !last) {
      return TextError{*file.empty_last_row, 1,
                       "the cell is empty, as is the rest of the row, and another shard follows"}
          .In(input.name);
    }
    if (!shard.shape.empty()) matcher_.Add(input.name, file.columns);
    shards_.push_back({std::move(input), shard.type, shard.shape, info_.shape.rows});
    info_.type = Promote(info_.type, shard.type);
    info_.shape.rows += shard.shape.rows;
    info_.vector &= shard.vector;
    for (const std::string& note : shard.notes) {
      if (++note_count_ <= kMaxNotes) info_.notes.push_back(note);
    }
    return CheckDenseSize(shards_.back().input.name, info_.type, info_.shape);
  }

  absl::Status Finish() {
    if (note_count_ > kMaxNotes) {
      info_.notes.push_back(absl::StrCat("and ", Count(note_count_ - kMaxNotes, "more note"),
                                         " on what was skipped in later files"));
    }
    return matcher_.Check(options_);
  }

  const MatrixFileInfo& info() const override { return info_; }

  absl::StatusOr<std::optional<MatrixBlock>> Next() override {
    while (moved_.empty()) {
      ASSIGN_OR_RETURN(std::optional<MatrixBlock> block, NextAsStored());
      if (!block || places_.empty()) return block;
      moved_ = MoveColumns(*block, places_);
    }
    MatrixBlock block = std::move(moved_.front());
    moved_.pop_front();
    return block;
  }

 private:
  struct Shard {
    MatrixInput input;
    ScalarType type;
    Shape shape;
    Index first_row;
  };

  absl::StatusOr<OpenedFile> Open(const MatrixInput& input, Index block_bytes) const {
    absl::StatusOr<OpenedFile> file = OpenInput(input, options_, block_bytes);
    const std::string_view message = file.status().message();
    if (!absl::StrContains(message, OptionName(options_, "skip_rows"))) return file;
    return absl::Status(
        file.status().code(),
        absl::StrCat(message, ". That applies to every shard, so check that they all start alike"));
  }

  absl::StatusOr<std::optional<MatrixBlock>> NextAsStored() {
    for (; current_ < shards_.size(); ++current_, reader_.reset()) {
      const Shard& shard = shards_[current_];
      if (!reader_) RETURN_IF_ERROR(Reopen(shard));
      ASSIGN_OR_RETURN(std::optional<MatrixBlock> block, reader_->Next());
      if (!block) continue;
      block->rect.row += shard.first_row;
      if (shard.type != info_.type) Widen(*block, shard.type, info_.type);
      return block;
    }
    return std::nullopt;
  }

  absl::Status Reopen(const Shard& shard) {
    const Index block_bytes = kBlockBytes / SizeOf(info_.type) * SizeOf(shard.type);
    ASSIGN_OR_RETURN(OpenedFile file, Open(shard.input, block_bytes));
    if (file.reader->info().type != shard.type || file.reader->info().shape != shard.shape) {
      return absl::InvalidArgumentError(
          absl::StrCat(shard.input.name, ": changed while it was being read"));
    }
    reader_ = std::move(file.reader);
    places_ = matcher_.Places(file.columns);
    return absl::OkStatus();
  }

  ReadOptions options_;
  MatrixFileInfo info_;
  Index note_count_ = 0;
  std::vector<Shard> shards_;
  ColumnMatcher matcher_;
  size_t current_ = 0;
  // These three are of the current shard.
  std::unique_ptr<MatrixReader> reader_;
  std::vector<Index> places_;
  std::deque<MatrixBlock> moved_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<MatrixReader>> OpenMatrixInputs(std::vector<MatrixInput> inputs,
                                                               const ReadOptions& options) {
  RETURN_IF_ERROR(CheckReadOptions(options));
  if (inputs.size() == 1) {
    ASSIGN_OR_RETURN(OpenedFile file, OpenInput(inputs[0], options, kBlockBytes));
    return std::move(file.reader);
  }
  auto stack = std::make_unique<StackedReader>(options);
  for (MatrixInput& input : inputs) {
    const bool last = &input == &inputs.back();
    RETURN_IF_ERROR(stack->Append(std::move(input), last));
  }
  RETURN_IF_ERROR(stack->Finish());
  return stack;
}

}  // namespace tilewise
