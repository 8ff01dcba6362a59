#include "server/store/state_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <filesystem>
#include <span>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/status_macros.h"
#include "core/wire.h"
#include "server/store/matrix_file.h"
#include "server/store/tables.h"

namespace tilewise::server {
namespace {

constexpr int64_t kMaxNameFileBytes = 4096;

absl::StatusOr<std::set<uint64_t>> ListIds(const std::string& folder, std::string_view extension) {
  std::set<uint64_t> ids;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    if (uint64_t id = 0; entry->path().extension() == extension &&
                         absl::SimpleAtoi(entry->path().stem().string(), &id)) {
      ids.insert(id);
    }
  }
  if (error) return absl::ErrnoToStatus(error.value(), folder);
  return ids;
}

}  // namespace

absl::Status StateFiles::Prepare() const {
  for (const std::string& folder : {matrices(), names()}) {
    if (mkdir(folder.c_str(), 0700) == 0) continue;
    if (errno != EEXIST || chmod(folder.c_str(), 0700) != 0) return FileError(folder);
  }
  for (const char* suffix : {"", "-wal", "-shm"}) {
    const std::string file = catalogue() + suffix;
    if (chmod(file.c_str(), 0600) != 0 && errno != ENOENT) return FileError(file);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::set<uint64_t>> StateFiles::ListMatrixFiles() const {
  return ListIds(matrices(), ".tiles");
}

absl::StatusOr<std::set<uint64_t>> StateFiles::ListNameFiles() const {
  return ListIds(names(), ".name");
}

std::string StateFiles::NameFile(uint64_t id) const {
  return absl::StrCat(names(), "/", id, ".name");
}

absl::Status StateFiles::WriteNameFile(const Matrix& matrix) const {
  const std::string body = absl::StrCat(matrix.owner, "\n", Describe(matrix).SerializeAsString());
  const std::string text = absl::StrCat(Crc32c(body), "\n", body);
  const std::string draft = names() + "/draft";
  ASSIGN_OR_RETURN(const File file, OpenPrivate(draft, O_WRONLY | O_CREAT | O_TRUNC));
  RETURN_IF_ERROR(file.WriteAt(0, std::as_bytes(std::span(text))));
  if (std::rename(draft.c_str(), NameFile(matrix.id).c_str()) != 0) return FileError(draft);
  return absl::OkStatus();
}

absl::StatusOr<Matrix> StateFiles::ReadNameFile(uint64_t id) const {
  ASSIGN_OR_RETURN(const File file, OpenPrivate(NameFile(id), O_RDONLY));
  ASSIGN_OR_RETURN(const int64_t size, file.Size());
  std::string text(std::min(size, kMaxNameFileBytes), '\0');
  RETURN_IF_ERROR(file.ReadAt(0, std::as_writable_bytes(std::span(text))));
  using Halves = std::pair<std::string_view, std::string_view>;
  const auto [crc, body] = Halves(absl::StrSplit(text, absl::MaxSplits('\n', 1)));
  if (crc != absl::StrCat(Crc32c(body))) return absl::DataLossError(file.name() + " is damaged");
  const auto [owner, description] = Halves(absl::StrSplit(body, absl::MaxSplits('\n', 1)));
  ASSIGN_OR_RETURN(Matrix matrix, ParseDescription(description));
  matrix.owner = owner;
  return matrix;
}

void StateFiles::RemoveNameFile(uint64_t id) const { std::remove(NameFile(id).c_str()); }

}  // namespace tilewise::server
