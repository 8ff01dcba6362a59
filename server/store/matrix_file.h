// A matrix on disk: a header, then checksummed tiles in global coordinates, in any order.
#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "core/distribution.h"
#include "core/host/file.h"
#include "tilewise/internal/shared_tiles.pb.h"

namespace tilewise::server {

using internal::SharedTile;

// Holds no descriptor between calls. Appends are thread-safe.
class MatrixFile {
 public:
  using Visitor = absl::FunctionRef<absl::Status(const SharedTile&)>;

  // `write_back` starts each tile on its way to the disk, so that `Sync` has little left to do.
  MatrixFile(const std::string& folder, uint64_t id, const MatrixSpec& spec,
             bool write_back = false)
      : folder_(folder), path_(PathOf(folder, id)), id_(id), spec_(spec), write_back_(write_back) {}

  static std::string PathOf(const std::string& folder, uint64_t id);

  // Reads a whole file, and tells what it holds if every tile is there and sound.
  static absl::StatusOr<MatrixSpec> Inspect(const std::string& folder, uint64_t id);

  // Starts the file afresh. RESOURCE_EXHAUSTED if the disk has no room for the whole matrix.
  absl::Status Create();
  // A checksum in the tile is trusted. After a failure the file is as it was.
  absl::Status Append(const SharedTile& tile);
  // Makes the file and its name survive a power cut.
  absl::Status Sync() const;
  // DATA_LOSS at the first byte that is not as it was written. Tiles come without their checksums.
  absl::Status Read(Visitor visit);
  // Reads the sound tiles of an unfinished file, and cuts off the rest so that appends can go on.
  absl::Status Reopen(Visitor visit);
  absl::Status Damaged(std::string_view how) const;

 private:
  std::string Header() const;

  const std::string folder_;
  const std::string path_;
  const uint64_t id_;
  const MatrixSpec spec_;
  const bool write_back_;
  // Appends take turns, so that a crash can tear only the last.
  std::mutex mutex_;
  int64_t end_ = 0;
};

// Opens a file with the flags of open(2). One that it makes is closed to other accounts.
absl::StatusOr<File> OpenPrivate(const std::string& path, int flags);
// Flushes a file or a folder to its disk.
absl::Status SyncPath(const std::string& path);

}  // namespace tilewise::server
