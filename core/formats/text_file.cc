#include "core/formats/text_file.h"

#include <fcntl.h>
#include <zlib.h>

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

}  // namespace

void CloseGzip::operator()(gzFile_s* stream) const { gzclose(stream); }

absl::StatusOr<GzipStream> OpenGzipStream(const File& file, const char* mode) {
  GzipStream stream(gzdopen(fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0), mode));
  if (!stream) return FileError(file.name());
  gzbuffer(stream.get(), 1 << 14);
  return stream;
}

absl::Status TextError::In(std::string_view name) const {
  return absl::InvalidArgumentError(
      absl::StrCat(name, ": line ", line, ", column ", column, ": ", cause));
}

absl::StatusOr<TextFile> TextFile::Open(const File& file, TextWatcher watcher) {
  ASSIGN_OR_RETURN(GzipStream stream, OpenGzipStream(file, "rb"));
  return TextFile(std::move(stream), file.name(), std::move(watcher));
}

absl::StatusOr<bool> TextFile::AppendBytes(std::string& text) {
  // In pieces, so that a small file does not pay for a whole chunk.
  constexpr size_t kPieceBytes = 1 << 15;
  const size_t old_size = text.size();
  int count = 0;
  int error = Z_OK;
  do {
    const size_t size = text.size();
    if (size == old_size + kPieceBytes) text.reserve(old_size + kChunkBytes);
    text.resize(size + kPieceBytes);
    count = gzread(stream_.get(), text.data() + size, kPieceBytes);
    text.resize(size + std::max(count, 0));
    // After every read, because the next one forgets that the data ended too early.
    gzerror(stream_.get(), &error);
  } while (error == Z_OK && count > 0 && text.size() - old_size < kChunkBytes);
  const bool more = text.size() > old_size;
  const bool at_start = bytes_read_ == 0;
  bytes_read_ += static_cast<int64_t>(text.size() - old_size);
  if (error == Z_ERRNO) return FileError(name_);
  // zlib passes a file through unchanged if its gzip header is cut short or damaged.
  if (error != Z_OK || count < 0 || (at_start && text.starts_with("\x1F\x8B"))) {
    return absl::InvalidArgumentError(
        absl::StrCat(name_, ": the gzip data is truncated or damaged"));
  }
  if (watcher_) RETURN_IF_ERROR(watcher_(bytes_read_));
  RETURN_IF_ERROR(Decode(text, old_size, at_start));
  return more;
}

absl::Status TextFile::Decode(std::string& text, size_t start, bool at_start) {
  const auto bad = [&](std::string_view cause) {
    return absl::InvalidArgumentError(absl::StrCat(name_, ": ", cause));
  };
  if (at_start && text.starts_with("\xFF\xFE")) utf16_.emplace(std::endian::little);
  if (at_start && text.starts_with("\xFE\xFF")) utf16_.emplace(std::endian::big);
  if (utf16_) {
    const std::string piece = text.substr(start);
    text.resize(start);
    if (!utf16_->Append(piece, text) || (piece.empty() && utf16_->within_a_character())) {
      return bad("the UTF-16 text is truncated or damaged");
    }
  }
  // A column that is left out could hide the zeros that a crash leaves in a file.
  if (text.find('\0', start) != std::string::npos) {
    return bad(at_start ? "is not .npy, UTF-8 text or UTF-16 text with a byte order mark; save a "
                          "workbook as CSV"
                        : "has a zero byte in its text, so it is damaged");
  }
  if (at_start && text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return absl::OkStatus();
}

absl::StatusOr<std::string> TextFile::ReadChunk() {
  std::string text = std::exchange(unfinished_line_, {});
  while (true) {
    // A final '\r' waits for the next byte, which tells whether it is half of a "\r\n".
    const size_t searched = text.empty() ? 0 : text.size() - 1;
    ASSIGN_OR_RETURN(const bool more, AppendBytes(text));
    if (!more) {
      if (!text.empty()) text += '\n';
      return text;
    }
    for (size_t at = text.find('\r', searched); at < text.size() - 1 && !text.empty();
         at = text.find('\r', at + 1)) {
      if (text[at + 1] != '\n') text[at] = '\n';
    }
    const size_t last = std::string_view(text).substr(searched).rfind('\n');
    if (last != std::string::npos) {
      unfinished_line_ = text.substr(searched + last + 1);
      text.resize(searched + last + 1);
      return text;
    }
    if (text.size() > kMaxLineBytes) {
      return absl::InvalidArgumentError(
          absl::StrCat(name_, ": has a line of more than ", kMaxLineBytes >> 20, " MiB"));
    }
  }
}

absl::StatusOr<std::optional<std::string_view>> TextFile::NextLine() {
  if (position_ == chunk_.size()) {
    ASSIGN_OR_RETURN(chunk_, ReadChunk());
    position_ = 0;
    if (chunk_.empty()) return std::nullopt;
  }
  std::string_view rest = std::string_view(chunk_).substr(position_);
  const std::string_view line = TakeLine(rest);
  position_ += line.size() + 1;
  ++line_number_;
  return absl::StripSuffix(line, "\r");
}

absl::StatusOr<std::string> TextFile::NextChunk() {
  if (position_ == chunk_.size()) return ReadChunk();
  return std::exchange(chunk_, {}).substr(std::exchange(position_, 0));
}

absl::Status TextFile::Rewind() {
  if (gzrewind(stream_.get()) != 0) return FileError(name_);
  *this = TextFile(std::move(stream_), name_, watcher_);
  return absl::OkStatus();
}

std::string PlainName(std::string_view path) {
  return std::string(absl::StripSuffix(absl::AsciiStrToLower(path), ".gz"));
}

std::string Count(Index count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace tilewise
