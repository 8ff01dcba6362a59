// Copies a reader's blocks, which come in any order, into a writer's bands.
#include <span>
#include <utility>
#include <vector>

#include "core/formats/matrix_file.h"
#include "core/host/file.h"
#include "core/host/host_copy.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

struct StoredBlock {
  Rect rect;
  Order order;
  int64_t offset;
};

// Where `part` lies in the column-major matrix that the packed elements of `whole` form.
Rect Within(Rect whole, Order order, Rect part) {
  const Index row = part.row - whole.row;
  const Index col = part.col - whole.col;
  return order == Order::kColumnMajor ? Rect{row, col, part.rows, part.cols}
                                      : Rect{col, row, part.cols, part.rows};
}

absl::StatusOr<ConstView> ReadPart(const File& scratch, const StoredBlock& block, ScalarType type,
                                   Rect part, std::vector<std::byte>& buffer) {
  // Reading through a gap up to this size costs less than another call.
  constexpr int64_t kSmallGapBytes = 4096;
  const int64_t size = SizeOf(type);
  const Index ld = Within(block.rect, block.order, block.rect).rows;
  const Rect at = Within(block.rect, block.order, part);
  const int64_t offset = block.offset + (at.row + at.col * ld) * size;
  if ((ld - at.rows) * size <= kSmallGapBytes) {
    buffer.resize(((at.cols - 1) * ld + at.rows) * size);
    RETURN_IF_ERROR(scratch.ReadAt(offset, buffer));
    return ConstView{buffer.data(), type, at.rows, at.cols, ld};
  }
  buffer.resize(at.rows * at.cols * size);
  for (Index j = 0; j < at.cols; ++j) {
    RETURN_IF_ERROR(scratch.ReadAt(offset + j * ld * size,
                                   std::span(buffer).subspan(j * at.rows * size, at.rows * size)));
  }
  return ConstView::Packed(buffer.data(), type, at.shape());
}

}  // namespace

absl::Status ConvertMatrixFile(MatrixReader& reader, const std::string& path) {
  const MatrixFileInfo& info = reader.info();
  ASSIGN_OR_RETURN(const auto writer, CreateMatrixWriter(path, info.type, info.shape, info.vector));
  ASSIGN_OR_RETURN(const File scratch, File::Scratch());
  std::vector<StoredBlock> blocks;
  for (int64_t offset = 0;;) {
    ASSIGN_OR_RETURN(const std::optional<MatrixBlock> block, reader.Next());
    if (!block) break;
    RETURN_IF_ERROR(scratch.WriteAt(offset, std::as_bytes(std::span(block->data))));
    blocks.push_back({block->rect, block->order, offset});
    offset += std::ssize(block->data);
  }

  std::string elements;
  std::vector<std::byte> buffer;
  for (Index index = 0; index < writer->band_count(); ++index) {
    const Rect band = writer->Band(index);
    elements.resize(band.shape().elements() * SizeOf(info.type));
    const View to =
        View::Packed(elements.data(), info.type, Within(band, writer->order(), band).shape());
    for (const StoredBlock& block : blocks) {
      const Rect part = Intersect(band, block.rect);
      if (part.empty()) continue;
      ASSIGN_OR_RETURN(const ConstView from, ReadPart(scratch, block, info.type, part, buffer));
      HostCopy(block.order == writer->order() ? Op::kNone : Op::kTranspose, from,
               to.Sub(Within(band, writer->order(), part)));
    }
    RETURN_IF_ERROR(writer->Write(elements));
  }
  return writer->Commit();
}

}  // namespace tilewise
