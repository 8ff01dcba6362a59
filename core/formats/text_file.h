// Reads a text file, plain or gzip, UTF-8 or UTF-16, in chunks of whole lines. One thread at a
// time.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/formats/matrix_input.h"
#include "core/formats/unicode.h"
#include "core/host/file.h"
#include "core/shape.h"

struct gzFile_s;

namespace tilewise {

inline constexpr size_t kChunkBytes = 1 << 20;
inline constexpr size_t kMaxLineBytes = 64 << 20;

struct CloseGzip {
  void operator()(gzFile_s* stream) const;
};
using GzipStream = std::unique_ptr<gzFile_s, CloseGzip>;

// A zlib stream over its own copy of the file's descriptor.
absl::StatusOr<GzipStream> OpenGzipStream(const File& file, const char* mode);

// What is wrong at one place in a text file. Lines and columns count from 1, and a column is a
// cell or a number, not a character.
struct TextError {
  Index line = 0;
  Index column = 0;
  std::string cause;

  absl::Status In(std::string_view name) const;
};

class TextFile {
 public:
  static absl::StatusOr<TextFile> Open(const File& file, TextWatcher watcher);

  const std::string& name() const { return name_; }
  // The lines that NextLine has returned.
  Index line_number() const { return line_number_; }
  // Without its end, and valid until the next call. Nothing at the end of the file.
  absl::StatusOr<std::optional<std::string_view>> NextLine();
  // About 1 MiB of lines that each end with '\n', or "" at the end of the file. A line may have
  // '\r' before its '\n'.
  absl::StatusOr<std::string> NextChunk();
  absl::Status Rewind();

 private:
  TextFile(GzipStream stream, std::string name, TextWatcher watcher)
      : stream_(std::move(stream)), name_(std::move(name)), watcher_(std::move(watcher)) {}

  absl::StatusOr<std::string> ReadChunk();
  // Returns whether there was any more.
  absl::StatusOr<bool> AppendBytes(std::string& text);
  // Makes UTF-8 of the bytes from `start` on, which have just been read.
  absl::Status Decode(std::string& text, size_t start, bool at_start);

  GzipStream stream_;
  std::string name_;
  TextWatcher watcher_;
  int64_t bytes_read_ = 0;
  std::optional<Utf16Decoder> utf16_;
  std::string unfinished_line_;
  // The chunk that NextLine is working through, and how far it has come.
  std::string chunk_;
  size_t position_ = 0;
  Index line_number_ = 0;
};

// Removes the first line from a chunk, and returns it without its '\n'.
inline std::string_view TakeLine(std::string_view& chunk) {
  const std::string_view line = chunk.substr(0, chunk.find('\n'));
  chunk.remove_prefix(line.size() + 1);
  return line;
}

// "a.csv" for "A.CSV.gz".
std::string PlainName(std::string_view path);

// "1 row", "2 rows"
std::string Count(Index count, std::string_view noun);

}  // namespace tilewise
