#include "core/host/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

std::string NaturalKey(std::string_view name) {
  constexpr std::string_view kDigits = "0123456789";
  constexpr size_t kWidth = 32;
  std::string key;
  while (!name.empty()) {
    const size_t digits = std::min(name.find_first_not_of(kDigits), name.size());
    if (digits > 0 && digits < kWidth) key.append(kWidth - digits, '0');
    const size_t length = std::max<size_t>(digits, 1);
    key += name.substr(0, length);
    name.remove_prefix(length);
  }
  return key;
}

absl::Status NotRegular(std::string_view name) {
  return absl::InvalidArgumentError(
      absl::StrCat(name, ": is a folder, pipe or device, not a regular file"));
}

absl::Status CheckRoom(const File& folder, std::string_view path, int64_t bytes) {
  struct statvfs disk{};
  if (fstatvfs(folder.descriptor(), &disk) != 0) return FileError(path);
  const uint64_t room = uint64_t{disk.f_bavail} * disk.f_frsize;
  // File systems that do not know their size report no blocks.
  if (disk.f_blocks == 0 || static_cast<uint64_t>(bytes) <= room) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat(path, ": needs ", bytes, " bytes, but its disk has ", room, " free"));
}

}  // namespace

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(name_, other.name_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::StatusOr<File> File::Open(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (descriptor < 0) return FileError(path);
  File file(descriptor, path);
  RETURN_IF_ERROR(file.CheckRegular());
  return file;
}

absl::StatusOr<File> File::Scratch() {
  const char* const folder = std::getenv("TMPDIR");
  std::string path = absl::StrCat(folder && *folder ? folder : "/tmp", "/tilewise-XXXXXX");
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) return FileError(path);
  unlink(path.c_str());
  return File(descriptor, path);
}

absl::Status File::CheckRegular() const {
  struct stat about{};
  if (fstat(descriptor_, &about) != 0) return FileError(name_);
  return S_ISREG(about.st_mode) ? absl::OkStatus() : NotRegular(name_);
}

absl::StatusOr<int64_t> File::Size() const {
  struct stat about{};
  if (fstat(descriptor_, &about) != 0) return FileError(name_);
  return about.st_size;
}

absl::StatusOr<double> File::ModifiedAt() const {
  struct stat about{};
  if (fstat(descriptor_, &about) != 0) return FileError(name_);
  return about.st_mtim.tv_sec + about.st_mtim.tv_nsec * 1e-9;
}

absl::Status File::ReadAt(int64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(pread(descriptor_, bytes.data(), bytes.size(), offset));
    if (count < 0) return FileError(name_);
    if (count == 0) {
      return absl::InvalidArgumentError(absl::StrCat(name_, ": changed while it was being read"));
    }
    offset += count;
    bytes = bytes.subspan(count);
  }
  return absl::OkStatus();
}

absl::Status File::WriteAt(int64_t offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(pwrite(descriptor_, bytes.data(), bytes.size(), offset));
    if (count < 0) return FileError(name_);
    offset += count;
    bytes = bytes.subspan(count);
  }
  return absl::OkStatus();
}

absl::Status File::Sync() const {
  return fdatasync(descriptor_) == 0 ? absl::OkStatus() : FileError(name_);
}

absl::StatusOr<PendingFile> PendingFile::Create(File folder, const std::string& path,
                                                int64_t expected_bytes, Sharing sharing) {
  const std::string leaf = SplitPath(path).second;
  struct stat old{};
  const bool replaces = fstatat(folder.descriptor(), leaf.c_str(), &old, AT_SYMLINK_NOFOLLOW) == 0;
  if (!replaces && errno != ENOENT) return FileError(path);
  if (replaces && S_ISLNK(old.st_mode)) {
    return absl::InvalidArgumentError(absl::StrCat(path, ": is a link; name the file itself"));
  }
  if (leaf.empty() || (replaces && !S_ISREG(old.st_mode))) return NotRegular(path);
  RETURN_IF_ERROR(CheckRoom(folder, path, expected_bytes));

  std::random_device random;
  std::string name = absl::StrCat(".tilewise-", absl::Hex(random()), absl::Hex(random()), ".part");
  // Replacing a private file must not publish it.
  const mode_t mode = replaces ? (old.st_mode & 0777) | S_IWUSR : 0666;
  int descriptor = sharing == Sharing::kPrivate
                       ? openat(folder.descriptor(), ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode)
                       : -1;
  const bool named = descriptor < 0;
  if (named) {
    descriptor =
        openat(folder.descriptor(), name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
  }
  if (descriptor < 0) return FileError(path);
  return PendingFile(std::move(folder), File(descriptor, path), std::move(name), named);
}

PendingFile::~PendingFile() {
  if (named_ && folder_.descriptor() >= 0) {
    unlinkat(folder_.descriptor(), temporary_name_.c_str(), 0);
  }
}

absl::Status PendingFile::Commit() {
  RETURN_IF_ERROR(file_.Sync());
  const int folder = folder_.descriptor();
  if (!named_) {
    const std::string self = absl::StrCat("/proc/self/fd/", file_.descriptor());
    if (linkat(AT_FDCWD, self.c_str(), folder, temporary_name_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      return FileError(file_.name());
    }
    named_ = true;
  }
  const std::string leaf = SplitPath(file_.name()).second;
  if (renameat(folder, temporary_name_.c_str(), folder, leaf.c_str()) != 0) {
    return FileError(file_.name());
  }
  named_ = false;
  return absl::OkStatus();
}

absl::Status FileError(std::string_view name) { return absl::ErrnoToStatus(errno, name); }

std::pair<std::string, std::string> SplitPath(std::string_view path) {
  const size_t leaf = path.rfind('/') + 1;
  return {std::string(path.substr(0, leaf)), std::string(path.substr(leaf))};
}

void SortNaturally(std::vector<std::string>& names) {
  std::vector<std::pair<std::string, std::string>> keyed;
  keyed.reserve(names.size());
  for (const std::string& name : names) keyed.emplace_back(NaturalKey(name), name);
  std::ranges::sort(keyed);
  for (size_t i = 0; i < names.size(); ++i) names[i] = std::move(keyed[i].second);
}

std::string Quoted(std::string_view text) {
  constexpr size_t kShown = 40;
  std::string quoted = "'";
  // One at a time, or C's rules would also escape a digit that follows an escape.
  for (const char byte : text.substr(0, kShown)) quoted += absl::CHexEscape({&byte, 1});
  return quoted + (text.size() > kShown ? "...'" : "'");
}

}  // namespace tilewise
