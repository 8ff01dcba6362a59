// Stacks row shards into one matrix.
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/formats/csv_layout.h"
#include "core/formats/npy.h"
#include "core/formats/option_text.h"
#include "core/formats/readers.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

// Thousands of shards would each say the same.
constexpr Index kMaxNotes = 20;

// Keeps one shard open at a time, however many there are.
class StackedReader : public MatrixReader {
 public:
  explicit StackedReader(ReadOptions options) : options_(std::move(options)) {}

  absl::Status Append(MatrixInput input, bool last) {
    const absl::StatusOr<OpenedFile> opened = Open(input);
    // Spark writes such a part for a partition without rows.
    const bool empty_part = SplitPath(input.name).second.starts_with("part-") &&
                            opened.status().message().ends_with(kOnlyAHeader);
    if (empty_part && !(last && shards_.empty())) {
      AddNote(std::string(opened.status().message()));
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(opened.status());
    const OpenedFile& file = *opened;
    const MatrixFileInfo& shard = file.reader->info();
    if (shards_.empty()) info_ = {shard.type, {0, shard.shape.cols}, shard.vector};
    if (shard.shape.cols != info_.shape.cols) {
      return absl::InvalidArgumentError(
          absl::StrCat(input.name, ": has ", shard.shape.cols, " columns, but ",
                       shards_[0].input.name, " has ", info_.shape.cols, "; shards stack by rows"));
    }
    if (file.empty_last_row && !last) {
      return TextError{*file.empty_last_row, 1,
                       "the cell is empty, as is the rest of the row, and another shard follows; "
                       "to read missing cells as NaN, pass " +
                           MissingOption(options_)}
          .In(input.name);
    }
    if (!shard.shape.empty()) matcher_.Add(input.name, file.columns);
    shards_.push_back({std::move(input), shard.type, shard.shape, info_.shape.rows});
    info_.type = Promote(info_.type, shard.type);
    info_.shape.rows += shard.shape.rows;
    info_.vector &= shard.vector;
    for (const std::string& note : shard.notes) AddNote(note);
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
    for (; current_ < shards_.size(); ++current_, reader_.reset()) {
      const Shard& shard = shards_[current_];
      if (!reader_) RETURN_IF_ERROR(Reopen(shard));
      ASSIGN_OR_RETURN(std::optional<MatrixBlock> block, reader_->Next());
      if (!block) continue;
      block->rect.row += shard.first_row;
      return block;
    }
    return std::nullopt;
  }

 private:
  struct Shard {
    MatrixInput input;
    ScalarType type;
    Shape shape;
    Index first_row;
  };

  absl::StatusOr<OpenedFile> Open(const MatrixInput& input) const {
    absl::StatusOr<OpenedFile> file = OpenInput(input, options_, kBlockBytes);
    const std::string_view message = file.status().message();
    if (!absl::StrContains(message, OptionName(options_, "skip_rows"))) return file;
    return absl::Status(
        file.status().code(),
        absl::StrCat(message, ". That applies to every shard, so check that they all start alike"));
  }

  void AddNote(const std::string& note) {
    if (++note_count_ <= kMaxNotes) info_.notes.push_back(note);
  }

  absl::Status Reopen(const Shard& shard) {
    ASSIGN_OR_RETURN(OpenedFile file, Open(shard.input));
    if (file.reader->info().type != shard.type || file.reader->info().shape != shard.shape) {
      return absl::InvalidArgumentError(
          absl::StrCat(shard.input.name, ": changed while it was being read"));
    }
    if (std::vector<Index> places = matcher_.Places(file.columns); !places.empty()) {
      file.reader = MoveColumns(std::move(file.reader), std::move(places));
    }
    ASSIGN_OR_RETURN(reader_, ReadAs(std::move(file.reader), info_.type, shard.input.name));
    return absl::OkStatus();
  }

  ReadOptions options_;
  MatrixFileInfo info_;
  Index note_count_ = 0;
  std::vector<Shard> shards_;
  ColumnMatcher matcher_;
  size_t current_ = 0;
  // Of the current shard.
  std::unique_ptr<MatrixReader> reader_;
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
