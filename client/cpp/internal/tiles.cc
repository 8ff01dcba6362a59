#include "client/cpp/internal/tiles.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "core/wire.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/wire_format_lite.h"
#include "tilewise/v1/service.pb.h"

namespace tilewise::internal {
namespace {

namespace io = google::protobuf::io;
using Wire = google::protobuf::internal::WireFormatLite;

Index PowerOfTwoAtMost(Index value) { return std::bit_floor(static_cast<uint64_t>(value)); }

uint32_t BytesTag(int field) { return Wire::MakeTag(field, Wire::WIRETYPE_LENGTH_DELIMITED); }

// Protobuf would copy a field's bytes, so the two fields that hold elements are framed here.
absl::Cord WithField(absl::Cord message, int field, absl::Cord value) {
  uint8_t frame[16];
  uint8_t* end = io::CodedOutputStream::WriteVarint32ToArray(BytesTag(field), frame);
  end = io::CodedOutputStream::WriteVarint64ToArray(value.size(), end);
  message.Append(std::string_view(reinterpret_cast<const char*>(frame), end - frame));
  message.Append(std::move(value));
  return message;
}

absl::Status Malformed() { return absl::DataLossError("the server sent a malformed tile"); }

// Removes a field from `message` and returns its bytes.
absl::StatusOr<std::optional<absl::Cord>> TakeField(absl::Cord& message, int field) {
  const absl::Cord whole = message;
  io::CordInputStream bytes(&whole);
  io::CodedInputStream input(&bytes);
  for (size_t start = 0; start < whole.size(); start = input.CurrentPosition()) {
    const uint32_t tag = input.ReadTag();
    if (tag != BytesTag(field)) {
      if (tag == 0 || !Wire::SkipField(&input, tag)) return Malformed();
      continue;
    }
    uint32_t length = 0;
    if (!input.ReadVarint32(&length)) return Malformed();
    const size_t first = input.CurrentPosition();
    if (length > whole.size() - first) return Malformed();
    message = whole.Subcord(0, start);
    message.Append(whole.Subcord(first + length, whole.size()));
    return whole.Subcord(first, length);
  }
  return std::nullopt;
}

// Writes column-major elements to `out`.
void Scatter(const absl::Cord& data, MutableHostView out) {
  if (out.row_stride != 1 && out.shape.rows > 1) {
    const std::string packed(data);
    CopyElements(HostView::Packed(packed.data(), out.type, out.shape, Order::kColumnMajor), out);
    return;
  }
  const size_t run =
      out.col_stride == out.shape.rows ? data.size() : out.shape.rows * SizeOf(out.type);
  Index column = 0;
  size_t filled = 0;
  for (std::string_view chunk : data.Chunks()) {
    while (!chunk.empty()) {
      const size_t count = std::min(chunk.size(), run - filled);
      std::memcpy(out.address(0, column) + filled, chunk.data(), count);
      chunk.remove_prefix(count);
      filled += count;
      if (filled == run) filled = 0, ++column;
    }
  }
}

}  // namespace

Tiling::Tiling(Shape shape, Index elements, Order order) : shape_(shape), order_(order) {
  if (shape.empty()) return;
  // Edges are powers of two, to line up with the pool's blocks. Contiguous runs get the longer one.
  const Shape stored = StoredShape(shape, order);
  const Index edge = PowerOfTwoAtMost(static_cast<Index>(std::sqrt(elements)));
  const Index run = std::min(stored.rows, PowerOfTwoAtMost(elements / std::min(stored.cols, edge)));
  const Index runs = std::min(stored.cols, PowerOfTwoAtMost(elements / run));
  tile_ = shape.elements() <= elements ? shape : StoredShape({run, runs}, order);
  counts_ = {CeilDiv(shape.rows, tile_.rows), CeilDiv(shape.cols, tile_.cols)};
}

Rect Tiling::operator[](Index index) const {
  const bool by_rows = order_ == Order::kRowMajor;
  const Index row = by_rows ? index / counts_.cols : index % counts_.rows;
  const Index col = by_rows ? index % counts_.cols : index / counts_.rows;
  return Intersect({row * tile_.rows, col * tile_.cols, tile_.rows, tile_.cols}, Whole(shape_));
}

absl::Cord EncodeUpload(uint64_t matrix_id, Rect rect, Order order, absl::Cord data) {
  v1::Tile tile;
  *tile.mutable_rect() = ToProto(rect);
  tile.set_order(ToProto(order));
  tile.set_crc32c(Crc32c(data));
  v1::UploadTilesRequest request;
  request.set_matrix_id(matrix_id);
  return WithField(request.SerializeAsCord(), v1::UploadTilesRequest::kTileFieldNumber,
                   WithField(tile.SerializeAsCord(), v1::Tile::kDataFieldNumber, std::move(data)));
}

absl::StatusOr<std::optional<ReceivedTile>> DecodeDownload(const absl::Cord& response) {
  absl::Cord rest = response;
  ASSIGN_OR_RETURN(auto header, TakeField(rest, v1::DownloadTilesResponse::kTileFieldNumber));
  if (!header) return std::nullopt;
  ASSIGN_OR_RETURN(const auto data, TakeField(*header, v1::Tile::kDataFieldNumber));
  ReceivedTile tile = {.data = data.value_or(absl::Cord())};
  if (!tile.header.ParseFromString(*header)) return Malformed();
  return tile;
}

TileSink::TileSink(MutableHostView out) : out_(out) { AddCorners(Whole(out.shape), -1); }

absl::Status TileSink::Add(const ReceivedTile& tile) {
  const Rect rect = FromProto(tile.header.rect());
  ASSIGN_OR_RETURN(const Order order, FromProto(tile.header.order()));
  if (!Contains(out_.shape, rect) ||
      std::cmp_not_equal(tile.data.size(), out_.Window(rect).bytes())) {
    return absl::DataLossError(absl::StrCat("the downloaded tile ", ToString(rect), " of ",
                                            tile.data.size(), " bytes does not fit the ",
                                            ToString(out_.shape), " ", Name(out_.type), " window"));
  }
  if (!tile.header.has_crc32c() || tile.header.crc32c() != Crc32c(tile.data)) {
    return absl::DataLossError(
        absl::StrCat("the downloaded tile ", ToString(rect), " fails its checksum"));
  }
  const MutableHostView part = out_.Window(rect);
  Scatter(tile.data, order == Order::kColumnMajor ? part : part.Transposed());
  AddCorners(rect, 1);
  return absl::OkStatus();
}

absl::Status TileSink::CheckComplete() const {
  if (corners_.empty()) return absl::OkStatus();
  const auto [row, col] = corners_.begin()->first;
  return absl::DataLossError(absl::StrCat("the downloaded tiles miss or repeat element (", row,
                                          ", ", col, ") of the ", ToString(out_.shape), " window"));
}

void TileSink::AddCorners(Rect rect, int sign) {
  for (const int down : {0, 1}) {
    for (const int across : {0, 1}) {
      const std::pair corner(rect.row + down * rect.rows, rect.col + across * rect.cols);
      corners_[corner] += down == across ? sign : -sign;
      if (corners_[corner] == 0) corners_.erase(corner);
    }
  }
}

}  // namespace tilewise::internal
