#include "server/store/commit_mark.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstddef>
#include <span>

#include "core/status_macros.h"
#include "core/wire.h"
#include "server/catalogue/client_process.h"
#include "server/store/matrix_file.h"

namespace tilewise::server {
namespace {

// It lies within one sector, so a write changes all of it or none.
struct Contents {
  char magic[8] = {'T', 'W', 'C', 'O', 'M', 'M', 'I', 'T'};
  uint64_t written = 0;
  uint64_t synced = 0;
  char boot_id[36] = {};
  uint32_t crc = 0;

  uint32_t Checksum() const {
    return Crc32c({reinterpret_cast<const char*>(this), offsetof(Contents, crc)});
  }
};
static_assert(sizeof(Contents) == 64);

}  // namespace

absl::StatusOr<uint64_t> CommitMark::Read(const std::string& path) {
  ASSIGN_OR_RETURN(const File file, OpenPrivate(path, O_RDONLY));
  Contents mark;
  if (!file.ReadAt(0, std::as_writable_bytes(std::span(&mark, 1))).ok() ||
      mark.crc != mark.Checksum()) {
    return absl::DataLossError(path + " is damaged");
  }
  const bool same_boot = std::string_view(mark.boot_id, sizeof mark.boot_id) == BootId();
  return same_boot ? mark.written : mark.synced;
}

absl::StatusOr<std::unique_ptr<CommitMark>> CommitMark::Start(const std::string& path,
                                                              uint64_t commits) {
  ASSIGN_OR_RETURN(File file, OpenPrivate(path, O_WRONLY | O_CREAT));
  std::unique_ptr<CommitMark> mark(new CommitMark(std::move(file), commits));
  const MutexLock lock(mark->mutex_);
  RETURN_IF_ERROR(mark->Write());
  RETURN_IF_ERROR(mark->file_.Sync());
  return mark;
}

uint64_t CommitMark::written() const {
  const MutexLock lock(mutex_);
  return written_;
}

void CommitMark::NoteWritten(uint64_t commits) {
  const MutexLock lock(mutex_);
  written_ = commits;
  Write().IgnoreError();
}

void CommitMark::NoteSynced(uint64_t commits) {
  {
    const MutexLock lock(mutex_);
    if (commits <= synced_) return;
    synced_ = commits;
    Write().IgnoreError();
  }
  fdatasync(file_.descriptor());
}

absl::Status CommitMark::Write() {
  Contents mark{.written = written_, .synced = synced_};
  BootId().copy(mark.boot_id, sizeof mark.boot_id);
  mark.crc = mark.Checksum();
  return file_.WriteAt(0, std::as_bytes(std::span(&mark, 1)));
}

}  // namespace tilewise::server
