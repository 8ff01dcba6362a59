// Open files, and files that appear whole or not at all. Each object owns its descriptors. Errors
// start with the file's name. Const members are thread-safe.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace tilewise {

class File {
 public:
  // `name` is what errors call the file.
  File(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}
  File(File&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)), name_(std::move(other.name_)) {}
  File& operator=(File&& other) noexcept;
  ~File();

  // Opens a regular file for reading. A pipe or a device is refused without waiting for it.
  static absl::StatusOr<File> Open(const std::string& path);
  // A nameless file in the system's temporary folder.
  static absl::StatusOr<File> Scratch();

  int descriptor() const { return descriptor_; }
  const std::string& name() const { return name_; }
  absl::Status CheckRegular() const;
  absl::StatusOr<int64_t> Size() const;
  // In seconds since 1970.
  absl::StatusOr<double> ModifiedAt() const;
  // Both move every byte or fail.
  absl::Status ReadAt(int64_t offset, std::span<std::byte> bytes) const;
  absl::Status WriteAt(int64_t offset, std::span<const std::byte> bytes) const;
  absl::Status Sync() const;

 private:
  int descriptor_;
  std::string name_;
};

// A file that is being written. It is removed unless it is committed.
class PendingFile {
 public:
  enum class Sharing {
    kPrivate,  // nameless where the file system allows, so that even a killed process leaves
               // nothing
    kShared,   // other processes can open it as `temporary_name()`
  };

  // The file will be the last component of `path`, in `folder`. Fails if the disk has no room for
  // `expected_bytes`.
  static absl::StatusOr<PendingFile> Create(File folder, const std::string& path,
                                            int64_t expected_bytes, Sharing sharing);
  PendingFile(PendingFile&&) = default;
  ~PendingFile();

  const File& file() const { return file_; }
  const std::string& temporary_name() const { return temporary_name_; }
  absl::Status Commit();

 private:
  PendingFile(File folder, File file, std::string temporary_name, bool named)
      : folder_(std::move(folder)),
        file_(std::move(file)),
        temporary_name_(std::move(temporary_name)),
        named_(named) {}

  File folder_;
  File file_;
  std::string temporary_name_;
  bool named_;
};

// The status for `errno` after an operation on the file `name`.
absl::Status FileError(std::string_view name);

// All of `path` up to and with its last slash, and the rest.
std::pair<std::string, std::string> SplitPath(std::string_view path);

// Sorts with runs of digits compared as numbers: "x2" comes before "x10".
void SortNaturally(std::vector<std::string>& names);

// The start of a file's `text`, quoted and safe to show in a terminal.
std::string Quoted(std::string_view text);

}  // namespace tilewise
