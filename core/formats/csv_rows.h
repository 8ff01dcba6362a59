// Reads a table's rows. A row is one line, unless a quoted cell in it has line ends.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/formats/text_file.h"

namespace tilewise {

// Stands for each line end within a row. TextFile leaves none in a line.
inline constexpr char kInnerLineEnd = '\r';

// Does not own the text. One thread at a time.
class CsvRows {
 public:
  CsvRows(TextFile& text, char separator) : text_(text), separator_(separator) {}

  // Valid until the next call. Nothing at the end of the file.
  absl::StatusOr<std::optional<std::string_view>> Next();
  // As TextFile::NextChunk, with a row on each line.
  absl::StatusOr<std::string> NextChunk();

  // Where the last row starts.
  Index line_number() const { return line_number_; }
  // Whether some row has had several lines.
  bool joined() const { return !row_.empty(); }

 private:
  absl::Status AppendUntilClosed();

  TextFile& text_;
  char separator_;
  Index line_number_ = 0;
  std::string row_;
};

}  // namespace tilewise
