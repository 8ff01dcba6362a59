// Finds the files that a pattern names, tells their formats, and stacks them.
#include <glob.h>
#include <unistd.h>

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/formats/market_header.h"
#include "core/formats/readers.h"
#include "core/host_copy.h"
#include "core/npy.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

constexpr Index kBlockBytes = 2 << 20;

absl::Status CheckOptions(const ReadOptions& options) {
  if (options.separator && !absl::StrContains(",;\t |:", *options.separator)) {
    return absl::InvalidArgumentError(
        absl::StrCat("--separator is ", Quoted({&*options.separator, 1}),
                     "; it must be a comma, semicolon, tab, space, bar or colon"));
  }
  if (options.decimal && *options.decimal != '.' && *options.decimal != ',') {
    return absl::InvalidArgumentError(
        absl::StrCat("--decimal is ", Quoted({&*options.decimal, 1}), "; it must be '.' or ','"));
  }
  if (options.skip_rows.value_or(0) < 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("--skip-rows is ", *options.skip_rows, "; it cannot be negative"));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> Match(const std::string& pattern) {
  if (pattern.find_first_of("*?[") == std::string::npos || access(pattern.c_str(), F_OK) == 0) {
    return std::vector{pattern};
  }
  glob_t found{};
  glob(pattern.c_str(), GLOB_NOSORT | GLOB_NOESCAPE, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  if (paths.empty()) return absl::NotFoundError(absl::StrCat(pattern, ": no file matches"));
  SortNaturally(paths);
  return paths;
}

absl::StatusOr<bool> StartsWithBanner(TextFile& text) {
  std::optional<std::string_view> line;
  do {
    ASSIGN_OR_RETURN(line, text.NextLine());
  } while (line && absl::StripAsciiWhitespace(*line).empty());
  const bool banner = line && IsMarketBanner(*line);
  RETURN_IF_ERROR(text.Rewind());
  return banner;
}

absl::StatusOr<std::unique_ptr<MatrixReader>> OpenFile(const std::string& path,
                                                       const ReadOptions& options,
                                                       Index block_bytes) {
  ASSIGN_OR_RETURN(File file, File::Open(path));
  ASSIGN_OR_RETURN(const int64_t size, file.Size());
  if (size == 0) return absl::InvalidArgumentError(absl::StrCat(path, ": is empty"));
  std::string magic(std::min(size, std::ssize(kNpyMagic)), '\0');
  RETURN_IF_ERROR(file.ReadAt(0, std::as_writable_bytes(std::span(magic))));
  const std::string name = PlainName(path);
  if (magic == kNpyMagic || name.ends_with(".npy")) return OpenNpy(std::move(file), block_bytes);
  if (magic.starts_with("PAR1") && name.ends_with(".parquet")) {
    return absl::InvalidArgumentError(absl::StrCat(path, ": only the Python SDK reads Parquet"));
  }
  ASSIGN_OR_RETURN(TextFile text, TextFile::Open(file));
  ASSIGN_OR_RETURN(const bool banner, StartsWithBanner(text));
  if (banner || name.ends_with(".mtx")) return OpenMatrixMarket(std::move(text), block_bytes);
  return OpenCsv(std::move(text), options, block_bytes);
}

void Widen(MatrixBlock& block, ScalarType from, ScalarType to) {
  const Shape column = {block.rect.shape().elements(), 1};
  std::string wide(column.rows * SizeOf(to), '\0');
  HostConvert(ConstView::Packed(block.data.data(), from, column),
              View::Packed(wide.data(), to, column));
  block.data = std::move(wide);
}

// Keeps one shard open at a time, however many there are.
class StackedReader : public MatrixReader {
 public:
  explicit StackedReader(const ReadOptions& options) : options_(options) {}

  absl::Status Append(const std::string& path) {
    ASSIGN_OR_RETURN(const auto reader, OpenFile(path, options_, kBlockBytes));
    const MatrixFileInfo& shard = reader->info();
    if (shards_.empty()) info_ = {shard.type, {0, shard.shape.cols}, shard.vector};
    if (shard.shape.cols != info_.shape.cols) {
      return absl::InvalidArgumentError(absl::StrCat(path, ": has ", shard.shape.cols,
                                                     " columns, but ", shards_[0].path, " has ",
                                                     info_.shape.cols, "; shards stack by rows"));
    }
    shards_.push_back({path, shard.type, shard.shape, info_.shape.rows});
    info_.type = Promote(info_.type, shard.type);
    info_.shape.rows += shard.shape.rows;
    info_.vector &= shard.vector;
    info_.notes.insert(info_.notes.end(), shard.notes.begin(), shard.notes.end());
    return CheckDenseSize(path, info_.type, info_.shape);
  }

  const MatrixFileInfo& info() const override { return info_; }

  absl::StatusOr<std::optional<MatrixBlock>> Next() override {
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

 private:
  struct Shard {
    std::string path;
    ScalarType type;
    Shape shape;
    Index first_row;
  };

  absl::Status Reopen(const Shard& shard) {
    const Index block_bytes = kBlockBytes / SizeOf(info_.type) * SizeOf(shard.type);
    ASSIGN_OR_RETURN(auto reader, OpenFile(shard.path, options_, block_bytes));
    if (reader->info().type != shard.type || reader->info().shape != shard.shape) {
      return absl::InvalidArgumentError(
          absl::StrCat(shard.path, ": changed while it was being read"));
    }
    reader_ = std::move(reader);
    return absl::OkStatus();
  }

  ReadOptions options_;
  MatrixFileInfo info_;
  std::vector<Shard> shards_;
  size_t current_ = 0;
  std::unique_ptr<MatrixReader> reader_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<MatrixReader>> OpenMatrixReader(const std::string& pattern,
                                                               const ReadOptions& options) {
  RETURN_IF_ERROR(CheckOptions(options));
  ASSIGN_OR_RETURN(const std::vector<std::string> paths, Match(pattern));
  if (paths.size() == 1) return OpenFile(paths[0], options, kBlockBytes);
  auto stack = std::make_unique<StackedReader>(options);
  for (const std::string& path : paths) RETURN_IF_ERROR(stack->Append(path));
  return stack;
}

}  // namespace tilewise
