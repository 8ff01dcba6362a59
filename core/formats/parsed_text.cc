#include "core/formats/parsed_text.h"

#include <algorithm>
#include <string>
#include <thread>
#include <utility>

#include "core/status_macros.h"

namespace tilewise {
namespace {

ParsedChunk ParseLines(const ParsedText::LineParser& parser, std::string_view lines) {
  ParsedChunk parsed;
  parsed.values.reserve(lines.size() / 16);
  for (; !lines.empty() && !parsed.error; ++parsed.lines) parser(TakeLine(lines), parsed);
  return parsed;
}

}  // namespace

ParsedText::ParsedText(TextFile text, LineParser parser, ChunkReader read_chunk)
    : text_(std::move(text)),
      parser_(std::move(parser)),
      read_chunk_(std::move(read_chunk)),
      lines_done_(text_.line_number()) {}

absl::Status ParsedText::StartTasks() {
  constexpr size_t kMaxBytesInFlight = 16 << 20;
  constexpr size_t kMinBytesPerThread = 1 << 16;
  static const size_t max_tasks = 2 * std::max(1U, std::thread::hardware_concurrency());
  while (tasks_.size() < max_tasks && bytes_in_flight_ < kMaxBytesInFlight) {
    ASSIGN_OR_RETURN(std::string chunk, read_chunk_(text_));
    if (chunk.empty()) break;
    const size_t bytes = chunk.size();
    bytes_in_flight_ += bytes;
    // With both flags, a chunk is parsed on this thread if no other can be made.
    const auto launch = bytes < kMinBytesPerThread ? std::launch::deferred
                                                   : std::launch::async | std::launch::deferred;
    tasks_.push_back({bytes, std::async(launch, ParseLines, parser_, std::move(chunk))});
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<ParsedChunk>> ParsedText::Next() {
  RETURN_IF_ERROR(StartTasks());
  if (tasks_.empty()) return std::nullopt;
  ParsedChunk parsed = tasks_.front().result.get();
  bytes_in_flight_ -= tasks_.front().bytes;
  tasks_.pop_front();
  lines_done_ += parsed.lines;
  if (!parsed.error) return parsed;
  parsed.error->line = lines_done_;
  return parsed.error->In(name());
}

DenseBlocks::DenseBlocks(const MatrixFileInfo& info, Order order, Index block_bytes)
    : element_bytes_(SizeOf(info.type)), bands_(info.shape, order, block_bytes / element_bytes_) {}

absl::StatusOr<std::optional<MatrixBlock>> DenseBlocks::Next(ParsedText& text) {
  // After the last band, the rest of the file is only counted.
  const bool surplus = next_band_ == bands_.count();
  MatrixBlock block{surplus ? Rect{} : bands_[next_band_], bands_.order(), {}};
  const size_t bytes = block.rect.shape().elements() * element_bytes_;
  block.data.reserve(bytes);
  while (true) {
    const std::string_view taken = unused_.substr(0, bytes - block.data.size());
    block.data += taken;
    unused_.remove_prefix(taken.size());
    if (!surplus && block.data.size() == bytes) break;
    ASSIGN_OR_RETURN(std::optional<ParsedChunk> chunk, text.Next());
    if (!chunk) return std::nullopt;
    values_ = std::move(chunk->values);
    unused_ = {reinterpret_cast<const char*>(values_.data()), values_.size() * sizeof(double)};
    bytes_seen_ += std::ssize(unused_);
  }
  ++next_band_;
  return block;
}

}  // namespace tilewise
