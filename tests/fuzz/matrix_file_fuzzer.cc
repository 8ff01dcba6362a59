// Reads each input as a matrix file. Whatever is accepted must come as blocks that cover the matrix
// exactly once. TILEWISE_FUZZ_FILE names the file to use; its suffix picks the parser.
#include <fcntl.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <vector>

#include "core/formats/matrix_file.h"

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

}  // namespace
}  // namespace tilewise

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const path = std::getenv("TILEWISE_FUZZ_FILE");
  tilewise::Require(path != nullptr);
  // Kept open, because closing a truncated file makes some file systems wait for the disk.
  static const int file = open(path, O_CREAT | O_WRONLY, 0666);
  tilewise::Require(pwrite(file, data, size, 0) == static_cast<ssize_t>(size));
  tilewise::Require(ftruncate(file, size) == 0);
  const auto reader = tilewise::OpenMatrixReader(path);
  if (reader.ok()) tilewise::ReadAll(**reader);
  return 0;
}
