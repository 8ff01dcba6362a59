// The folder whose files the service may read and write. No path, `..` or link leads outside it,
// even while the folder changes, and only regular files are opened. Thread-safe.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/host/file.h"
#include "tilewise/v1/files.pb.h"

namespace tilewise {

// The most files that one matrix loads from.
inline constexpr int kMaxShards = 20000;

// Paths are relative to the root, and errors never show where the root is.
class DataRoot {
 public:
  // FAILED_PRECONDITION if `root` is empty, which means that the service has no data root.
  static absl::StatusOr<DataRoot> Open(const std::string& root);

  absl::StatusOr<File> OpenToRead(const std::string& path) const;
  // Starts a file that other processes can join in writing.
  absl::StatusOr<PendingFile> Create(const std::string& path, int64_t expected_bytes) const;
  // Opens what Create started in another process.
  absl::StatusOr<File> Join(const std::string& path, std::string_view temporary_name) const;
  // The paths that a path or glob names, in natural order; at least one.
  absl::StatusOr<std::vector<std::string>> Match(const std::string& pattern) const;

 private:
  explicit DataRoot(File folder) : folder_(std::move(folder)) {}

  absl::StatusOr<File> Resolve(const std::string& path, int flags) const;
  absl::StatusOr<File> OpenRegular(const std::string& path, int access) const;
  absl::Status AppendMatches(const std::string& folder, const std::string& component,
                             std::vector<std::string>& paths) const;

  File folder_;
};

// Refuses what cannot be a path under a data root, whatever files exist.
absl::Status CheckDataPath(std::string_view path);

// Reads the headers of the .npy files that `pattern`, a path or glob relative to `root`, names.
absl::StatusOr<v1::LoadNpy> InspectNpyFiles(const std::string& root, std::string_view pattern);

}  // namespace tilewise
