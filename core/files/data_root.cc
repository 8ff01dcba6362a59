#include "core/files/data_root.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/formats/npy.h"
#include "core/status_macros.h"
#include "core/wire.h"

namespace tilewise {
namespace {

bool HasWildcard(std::string_view text) {
  return text.find_first_of("*?[") != std::string_view::npos;
}

absl::Status Outside(std::string_view path) {
  return absl::PermissionDeniedError(absl::StrCat(
      path, ": leads outside the data root; paths and links must be relative and stay within it"));
}

struct CloseFolder {
  void operator()(DIR* folder) const { closedir(folder); }
};

}  // namespace

absl::Status CheckDataPath(std::string_view path) {
  if (path.empty() || path.size() >= PATH_MAX || std::ranges::any_of(path, absl::ascii_iscntrl)) {
    return absl::InvalidArgumentError(
        absl::StrCat(Quoted(path), " is not a path: it must have 1 to ", PATH_MAX - 1,
                     " bytes and no control characters"));
  }
  return path.starts_with('/') ? Outside(path) : absl::OkStatus();
}

absl::StatusOr<DataRoot> DataRoot::Open(const std::string& root) {
  if (root.empty()) {
    return absl::FailedPreconditionError(
        "this service reads and writes no files; start it with --data-root FOLDER");
  }
  const int descriptor = open(root.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) {
    return absl::FailedPreconditionError(FileError("the folder given as --data-root").message());
  }
  return DataRoot(File(descriptor, "the data root"));
}

// The kernel confines the whole walk, so a link that is swapped in on the way cannot escape.
absl::StatusOr<File> DataRoot::Resolve(const std::string& path, int flags) const {
  RETURN_IF_ERROR(CheckDataPath(path));
  open_how how{.flags = static_cast<uint64_t>(flags | O_CLOEXEC),
               .resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS};
  // EAGAIN: a rename somewhere raced with a `..`, and the kernel could not vouch for the walk.
  constexpr int kAttempts = 100;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const int descriptor =
        syscall(SYS_openat2, folder_.descriptor(), path.c_str(), &how, sizeof(how));
    if (descriptor >= 0) return File(descriptor, path);
    if (errno != EAGAIN && errno != EINTR) break;
  }
  if (errno == EXDEV) return Outside(path);
  if (errno == ENOSYS) return absl::FailedPreconditionError("--data-root needs Linux 5.6 or later");
  if (errno == ELOOP) return absl::InvalidArgumentError(FileError(path).message());
  return FileError(path);
}

absl::StatusOr<File> DataRoot::OpenRegular(const std::string& path, int access) const {
  // Merely opening a device can act on it, so look first. The second check closes the race.
  ASSIGN_OR_RETURN(const File place, Resolve(path, O_PATH));
  RETURN_IF_ERROR(place.CheckRegular());
  ASSIGN_OR_RETURN(File file, Resolve(path, access | O_NONBLOCK | O_NOCTTY));
  RETURN_IF_ERROR(file.CheckRegular());
  return file;
}

absl::StatusOr<File> DataRoot::OpenToRead(const std::string& path) const {
  return OpenRegular(path, O_RDONLY);
}

absl::StatusOr<PendingFile> DataRoot::Create(const std::string& path,
                                             int64_t expected_bytes) const {
  RETURN_IF_ERROR(CheckDataPath(path));
  const auto [parent, leaf] = SplitPath(path);
  if (leaf == "..") return Outside(path);
  ASSIGN_OR_RETURN(File folder, Resolve(parent.empty() ? "." : parent, O_PATH | O_DIRECTORY));
  return PendingFile::Create(std::move(folder), path, expected_bytes,
                             PendingFile::Sharing::kShared);
}

absl::StatusOr<File> DataRoot::Join(const std::string& path,
                                    std::string_view temporary_name) const {
  return OpenRegular(absl::StrCat(SplitPath(path).first, temporary_name), O_WRONLY | O_NOFOLLOW);
}

// `folder` is empty or ends with a slash.
absl::Status DataRoot::AppendMatches(const std::string& folder, const std::string& component,
                                     std::vector<std::string>& paths) const {
  if (!HasWildcard(component)) {
    paths.push_back(folder + component);
    return absl::OkStatus();
  }
  const absl::StatusOr<File> opened =
      Resolve(folder.empty() ? "." : folder, O_RDONLY | O_DIRECTORY | O_NONBLOCK);
  // An earlier wildcard also matches what is not a folder.
  if (absl::IsNotFound(opened.status()) || absl::IsFailedPrecondition(opened.status())) {
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(opened.status());
  const std::unique_ptr<DIR, CloseFolder> entries(
      fdopendir(fcntl(opened->descriptor(), F_DUPFD_CLOEXEC, 0)));
  if (!entries) return FileError(opened->name());
  while (true) {
    errno = 0;
    const dirent* const entry = readdir(entries.get());
    if (entry == nullptr) return errno == 0 ? absl::OkStatus() : FileError(opened->name());
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    if (fnmatch(component.c_str(), entry->d_name, FNM_PERIOD | FNM_NOESCAPE) != 0) continue;
    if (paths.size() >= kMaxShards) {
      return absl::InvalidArgumentError(
          absl::StrCat(folder, component, ": matches more than ", kMaxShards, " files"));
    }
    paths.push_back(absl::StrCat(folder, name));
  }
}

absl::StatusOr<std::vector<std::string>> DataRoot::Match(const std::string& pattern) const {
  RETURN_IF_ERROR(CheckDataPath(pattern));
  if (!HasWildcard(pattern) || Resolve(pattern, O_PATH).ok()) return std::vector{pattern};
  std::vector<std::string> paths = {""};
  for (const std::string_view component : absl::StrSplit(pattern, '/', absl::SkipEmpty())) {
    std::vector<std::string> longer;
    for (const std::string& path : paths) {
      RETURN_IF_ERROR(
          AppendMatches(path.empty() ? "" : path + "/", std::string(component), longer));
    }
    paths = std::move(longer);
  }
  if (!HasWildcard(SplitPath(pattern).second)) {
    std::erase_if(paths, [&](const std::string& path) {
      const absl::Status found = Resolve(path, O_PATH).status();
      return absl::IsNotFound(found) || absl::IsFailedPrecondition(found);
    });
  }
  if (paths.empty()) return absl::NotFoundError(absl::StrCat(pattern, ": no file matches"));
  SortNaturally(paths);
  return paths;
}

absl::StatusOr<v1::LoadNpy> InspectNpyFiles(const std::string& root, std::string_view pattern) {
  ASSIGN_OR_RETURN(const DataRoot data, DataRoot::Open(root));
  ASSIGN_OR_RETURN(const std::vector<std::string> paths, data.Match(std::string(pattern)));
  v1::LoadNpy load;
  load.set_vector(true);
  ScalarType type = ScalarType::kFloat32;
  Index rows = 0;
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(const File file, data.OpenToRead(path));
    ASSIGN_OR_RETURN(const NpyHeader header, ReadNpyHeader(file));
    if (!load.shards().empty() && header.shape.cols != load.cols()) {
      return absl::InvalidArgumentError(absl::StrCat(path, ": has ", header.shape.cols,
                                                     " columns, but ", paths[0], " has ",
                                                     load.cols(), "; shards stack by rows"));
    }
    type = Promote(type, header.type());
    rows += header.shape.rows;
    RETURN_IF_ERROR(CheckDenseSize(pattern, type, {rows, header.shape.cols}));
    load.set_cols(header.shape.cols);
    load.set_vector(load.vector() && header.vector);
    v1::NpyShard& shard = *load.add_shards();
    shard.set_path(path);
    shard.set_rows(header.shape.rows);
  }
  load.set_type(ToProto(type));
  return load;
}

}  // namespace tilewise
