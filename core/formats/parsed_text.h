// Parses a text file on several threads, and hands the results back in order.
#pragma once

#include <deque>
#include <functional>
#include <future>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/formats/bands.h"
#include "core/formats/matrix_file.h"
#include "core/formats/text_file.h"

namespace tilewise {

struct ParsedChunk {
  // A complex number takes two.
  std::vector<double> values;
  // For coordinate files: each value's place in column-major order.
  std::vector<Index> places;
  // The lines that were parsed; an error is in the last of them.
  Index lines = 0;
  std::optional<TextError> error;
};

// One thread at a time. The destructor waits for the chunks in flight.
class ParsedText {
 public:
  // Appends one line's numbers, or sets `error` with its column and cause. Runs on many threads.
  using LineParser = std::function<void(std::string_view line, ParsedChunk& chunk)>;

  using ChunkReader = std::function<absl::StatusOr<std::string>(TextFile& text)>;

  // Parses what is left of `text`.
  ParsedText(TextFile text, LineParser parser, ChunkReader read_chunk = &TextFile::NextChunk);

  const std::string& name() const { return text_.name(); }
  // Nothing at the end of the file.
  absl::StatusOr<std::optional<ParsedChunk>> Next();

 private:
  struct Task {
    size_t bytes;
    std::future<ParsedChunk> result;
  };

  absl::Status StartTasks();

  TextFile text_;
  LineParser parser_;
  ChunkReader read_chunk_;
  Index lines_done_;
  size_t bytes_in_flight_ = 0;
  std::deque<Task> tasks_;
};

// Cuts the values of a file that lists every element, in order, into blocks.
class DenseBlocks {
 public:
  DenseBlocks(const MatrixFileInfo& info, Order order, Index block_bytes);

  // Nothing once `text` has ended, which may be too early or too late: see elements_seen.
  absl::StatusOr<std::optional<MatrixBlock>> Next(ParsedText& text);
  Index elements_seen() const { return bytes_seen_ / element_bytes_; }

 private:
  Index element_bytes_;
  Bands bands_;
  Index next_band_ = 0;
  Index bytes_seen_ = 0;
  std::vector<double> values_;
  std::string_view unused_;
};

}  // namespace tilewise
