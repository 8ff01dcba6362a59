// Reads each input as a matrix file. Whatever is accepted must come as blocks that cover the matrix
// exactly once. TILEWISE_FUZZ_FILE names the file; its suffix picks the parser.
// A form feed cuts an input into two shards.
#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <span>
#include <string_view>
#include <vector>

#include "core/formats/matrix_file.h"
#include "core/formats/matrix_input.h"

namespace tilewise {
namespace {

// A few bytes can describe a huge matrix of zeros.
constexpr Index kMaxElements = 1 << 16;

void Require(bool condition) {
  if (!condition) std::abort();
}

void ReadAll(MatrixReader& reader) {
  const MatrixFileInfo& info = reader.info();
  if (info.shape.elements() > kMaxElements) return;
  std::vector<Rect> seen;
  Index elements = 0;
  while (true) {
    const absl::StatusOr<std::optional<MatrixBlock>> next = reader.Next();
    if (!next.ok()) return;
    if (!next->has_value()) break;
    const auto& [rect, order, data] = **next;
    Require(!rect.empty() && Contains(info.shape, rect));
    Require(std::ssize(data) == rect.shape().elements() * SizeOf(info.type));
    for (const Rect& earlier : seen) Require(Intersect(rect, earlier).empty());
    seen.push_back(rect);
    elements += rect.shape().elements();
  }
  Require(elements == info.shape.elements());
}

MatrixInput InMemory(const char* name, std::string_view bytes) {
  return {name, [=]() -> absl::StatusOr<File> {
            File file(memfd_create("shard", 0), name);
            Require(file.WriteAt(0, std::as_bytes(std::span(bytes))).ok());
            return file;
          }};
}

void ReadInput(const char* name, std::string_view bytes, const ReadOptions& options) {
  const size_t cut = bytes.find('\f');
  std::vector<MatrixInput> inputs = {InMemory(name, bytes.substr(0, cut))};
  if (cut != bytes.npos) inputs.push_back(InMemory(name, bytes.substr(cut + 1)));
  const auto reader = OpenMatrixInputs(std::move(inputs), options);
  if (reader.ok()) ReadAll(**reader);
}

}  // namespace
}  // namespace tilewise

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const path = std::getenv("TILEWISE_FUZZ_FILE");
  tilewise::Require(path != nullptr);
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  tilewise::ReadInput(path, bytes, {});
  const tilewise::ReadOptions others[] = {{.skip_rows = 1},
                                          {.separator = ' '},
                                          {.separator = ':'},
                                          {.decimal = ','},
                                          {.exclude = {0}},
                                          {.columns = {"a", -1}},
                                          {.missing = tilewise::MissingCells::kNan}};
  tilewise::ReadInput(path, bytes, others[size % std::size(others)]);
  return 0;
}
