#include "server/store/matrix_file.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <bit>
#include <cstddef>
#include <set>
#include <span>

#include "absl/strings/str_cat.h"
#include "core/host/file.h"
#include "core/status_macros.h"
#include "core/wire.h"

namespace tilewise::server {
namespace {

static_assert(std::endian::native == std::endian::little);

// Matrix files leave this much of the disk to the catalogue.
constexpr int64_t kHeadroomBytes = 32 << 20;

struct FileHeader {
  char magic[8] = {'T', 'I', 'L', 'E', 'W', 'I', 'S', 'E'};
  uint32_t version = 1;
  uint32_t type = 0;
  uint64_t id = 0;
  int64_t rows = 0;
  int64_t cols = 0;
};

struct TileHeader {
  Rect rect;
  uint32_t order = 0;
  uint32_t bytes = 0;
  uint32_t data_crc = 0;
  uint32_t header_crc = 0;

  uint32_t Checksum() const {
    return Crc32c({reinterpret_cast<const char*>(this), offsetof(TileHeader, header_crc)});
  }
};
static_assert(sizeof(FileHeader) == 40 && sizeof(TileHeader) == 48);

absl::Status CheckRoom(const std::string& folder, int64_t bytes) {
  struct statvfs disk{};
  if (statvfs(folder.c_str(), &disk) != 0) return absl::ErrnoToStatus(errno, folder);
  const auto room = static_cast<int64_t>(disk.f_bavail * disk.f_frsize);
  if (disk.f_blocks == 0 || bytes + kHeadroomBytes <= room) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("it needs ", bytes, " bytes and the disk has ",
                                                   room, " free, of which ", kHeadroomBytes,
                                                   " are kept for the catalogue"));
}

absl::Status NotStored(uint64_t id, const absl::Status& cause) {
  if (cause.ok()) return cause;
  return absl::ResourceExhaustedError(absl::StrCat("the state directory cannot store matrix ", id,
                                                   " (", cause.message(),
                                                   "); delete matrices or make room on its disk"));
}

}  // namespace

absl::StatusOr<File> OpenPrivate(const std::string& path, int flags) {
  const int descriptor = open(path.c_str(), flags | O_CLOEXEC, 0600);
  if (descriptor < 0) return absl::ErrnoToStatus(errno, path);
  return File(descriptor, path);
}

absl::Status SyncPath(const std::string& path) {
  ASSIGN_OR_RETURN(const File file, OpenPrivate(path, O_RDONLY));
  return file.Sync();
}

std::string MatrixFile::PathOf(const std::string& folder, uint64_t id) {
  return absl::StrCat(folder, "/", id, ".tiles");
}

absl::StatusOr<MatrixSpec> MatrixFile::Inspect(const std::string& folder, uint64_t id) {
  FileHeader header;
  ASSIGN_OR_RETURN(const File opened, OpenPrivate(PathOf(folder, id), O_RDONLY));
  RETURN_IF_ERROR(opened.ReadAt(0, std::as_writable_bytes(std::span(&header, 1))));
  v1::MatrixSpec claimed;
  claimed.set_type(static_cast<v1::ElementType>(header.type));
  claimed.set_rows(header.rows);
  claimed.set_cols(header.cols);
  ASSIGN_OR_RETURN(MatrixSpec spec, FromProto(claimed, PoolShape()));
  spec.layout = Layout::kGrid;  // the file does not say, and this one suits every size and pool

  // Tiles overlap only by repeating a rectangle, so the distinct ones must add up to the matrix.
  MatrixFile file(folder, id, spec);
  std::set<std::pair<Index, Index>> corners;
  Index elements = 0;
  RETURN_IF_ERROR(file.Read([&](const SharedTile& tile) {
    const Rect rect = FromProto(tile.rect());
    if (!Contains(spec.shape, rect) ||
        std::ssize(tile.data()) != rect.shape().elements() * SizeOf(spec.type)) {
      return file.Damaged("its tiles do not fit its header");
    }
    if (!rect.empty() && corners.emplace(rect.row, rect.col).second) {
      elements += rect.shape().elements();
    }
    return absl::OkStatus();
  }));
  if (elements != spec.shape.elements()) return file.Damaged("tiles are missing");
  return spec;
}

std::string MatrixFile::Header() const {
  const FileHeader header{.type = static_cast<uint32_t>(ToProto(spec_.type)),
                          .id = id_,
                          .rows = spec_.shape.rows,
                          .cols = spec_.shape.cols};
  return {reinterpret_cast<const char*>(&header), sizeof header};
}

absl::Status MatrixFile::Damaged(std::string_view how) const {
  return absl::DataLossError(absl::StrCat("the stored file of matrix ", id_, " is damaged (", path_,
                                          ": ", how,
                                          "); put the file back, or upload or compute it again"));
}

absl::Status MatrixFile::Create() {
  const auto create = [&]() -> absl::Status {
    RETURN_IF_ERROR(CheckRoom(folder_, spec_.shape.elements() * SizeOf(spec_.type)));
    ASSIGN_OR_RETURN(const File file, OpenPrivate(path_, O_WRONLY | O_CREAT | O_TRUNC));
    const std::string header = Header();
    end_ = std::ssize(header);
    return file.WriteAt(0, std::as_bytes(std::span(header)));
  };
  return NotStored(id_, create());
}

absl::Status MatrixFile::Append(const SharedTile& tile) {
  TileHeader header{.rect = FromProto(tile.rect()),
                    .order = tile.order() == v1::ELEMENT_ORDER_COLUMN_MAJOR ? 2U : 1U,
                    .bytes = static_cast<uint32_t>(tile.data().size()),
                    .data_crc = tile.has_crc32c() ? tile.crc32c() : Crc32c(tile.data())};
  header.header_crc = header.Checksum();
  absl::Cord data = tile.data();
  const std::string_view elements = data.Flatten();
  const auto append = [&]() -> absl::Status {
    RETURN_IF_ERROR(CheckRoom(folder_, header.bytes));
    ASSIGN_OR_RETURN(const File file, OpenPrivate(path_, O_WRONLY));
    std::unique_lock lock(mutex_);
    const int64_t start = end_;
    const int64_t data_start = start + int64_t{sizeof header};
    absl::Status status = file.WriteAt(start, std::as_bytes(std::span(&header, 1)));
    if (status.ok()) status = file.WriteAt(data_start, std::as_bytes(std::span(elements)));
    if (!status.ok()) {
      if (ftruncate(file.descriptor(), start) != 0) return FileError(path_);
      return status;
    }
    end_ = data_start + header.bytes;
    lock.unlock();
    if (write_back_) sync_file_range(file.descriptor(), start, header.bytes, SYNC_FILE_RANGE_WRITE);
    return absl::OkStatus();
  };
  return NotStored(id_, append());
}

absl::Status MatrixFile::Sync() const {
  RETURN_IF_ERROR(NotStored(id_, SyncPath(path_)));
  return NotStored(id_, SyncPath(folder_));
}

absl::Status MatrixFile::Read(Visitor visit) {
  end_ = 0;
  const absl::StatusOr<File> file = OpenPrivate(path_, O_RDONLY);
  if (absl::IsNotFound(file.status())) return Damaged("it is missing");
  RETURN_IF_ERROR(file.status());
  ASSIGN_OR_RETURN(const int64_t size, file->Size());
  int64_t offset = 0;
  const auto read = [&](auto span) -> absl::Status {
    const std::span<std::byte> bytes = std::as_writable_bytes(span);
    if (std::ssize(bytes) > size - offset) return Damaged("it is cut short");
    return file->ReadAt(std::exchange(offset, offset + std::ssize(bytes)), bytes);
  };
  std::string first(sizeof(FileHeader), '\0');
  RETURN_IF_ERROR(read(std::span(first)));
  if (first != Header()) return Damaged("its header is not this matrix's");
  for (end_ = offset; offset < size; end_ = offset) {
    const auto mismatch = [&] {
      return Damaged(absl::StrCat("the tile at byte ", end_, " fails its checksum"));
    };
    TileHeader header;
    RETURN_IF_ERROR(read(std::span(&header, 1)));
    if (header.header_crc != header.Checksum()) return mismatch();
    SharedTile tile;
    *tile.mutable_rect() = ToProto(header.rect);
    tile.set_order(static_cast<v1::ElementOrder>(header.order));
    std::string data(header.bytes, '\0');
    RETURN_IF_ERROR(read(std::span(data)));
    tile.set_data(absl::Cord(std::move(data)));
    if (header.data_crc != Crc32c(tile.data())) return mismatch();
    RETURN_IF_ERROR(visit(tile));
  }
  return absl::OkStatus();
}

absl::Status MatrixFile::Reopen(Visitor visit) {
  absl::Status status = Read(visit);
  if (!absl::IsDataLoss(status)) return status;
  if (end_ == 0) return Create();
  return truncate(path_.c_str(), end_) == 0 ? absl::OkStatus() : FileError(path_);
}

}  // namespace tilewise::server
