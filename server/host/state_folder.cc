#include "server/host/state_folder.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "core/host/file.h"
#include "core/host/secrets.h"
#include "core/host/user_folder.h"
#include "core/status_macros.h"
#include "server/host/host.h"

namespace tilewise::server {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kAdvice = "; give --state-dir DIR, or --scratch to keep nothing";

absl::StatusOr<fs::path> StateHome() {
  const std::optional<fs::path> home = UserFolder("XDG_STATE_HOME", ".local/state");
  if (!home) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the state directory has no home, as neither XDG_STATE_HOME nor HOME is an absolute path",
        kAdvice));
  }
  if (MakePrivateFolders(*home)) return *home;
  const std::string cause = std::generic_category().message(errno);
  return absl::FailedPreconditionError(
      absl::StrCat("cannot keep a state directory in ", home->string(), ": ", cause, kAdvice));
}

// Any other kind of file system may be shared with hosts that have the same addresses, and that do
// not see this host's locks.
bool IsOnLocalDisk(const fs::path& folder) {
  constexpr int64_t kLocalKinds[] = {
      EXT4_SUPER_MAGIC,     TMPFS_MAGIC,           0x58465342 /* XFS */,     0x9123683E /* Btrfs */,
      0x2FC12FC1 /* ZFS */, 0xF2F52010 /* F2FS */, 0x794C7630 /* overlay */, 0xF15F /* eCryptfs */};
  struct statfs info{};
  return statfs(folder.c_str(), &info) == 0 && std::ranges::count(kLocalKinds, info.f_type) > 0;
}

// Short, and the same however the path is spelled.
std::string Fingerprint(const fs::path& path) {
  std::error_code ignored;
  const fs::path full = fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  return absl::BytesToHexString(Digest((full.empty() ? path : full).string()).substr(0, 6));
}

std::string FolderName(const std::string& listen) {
  if (listen.starts_with(kUnixScheme)) {
    return "unix-" + Fingerprint(listen.substr(kUnixScheme.size()));
  }
  std::string name;
  for (const char c : listen) {
    if (absl::ascii_isalnum(c) || c == '.' || c == '-' || c == ':') {
      name += c;
    } else {
      absl::StrAppend(&name, "%", absl::Hex(static_cast<uint8_t>(c), absl::kZeroPad2));
    }
  }
  return name;
}

// A link is judged by its own owner.
absl::Status CheckOwner(const fs::path& path) {
  struct stat info{};
  if (lstat(path.c_str(), &info) != 0 || info.st_uid == geteuid()) return absl::OkStatus();
  return absl::PermissionDeniedError(
      absl::StrCat(path.string(), " must be private to this account, uid ", geteuid(), ", but uid ",
                   info.st_uid, " owns it"));
}

// A volume's root may be shared or another account's. It then keeps its mode, and the store's own
// files are private all the same, unless another account put them there.
absl::Status KeepPrivate(int descriptor, const fs::path& folder) {
  for (const char* const name : {"lock", "matrices", "names", "commit-mark", "catalogue.db",
                                 "catalogue.db-wal", "catalogue.db-shm", "catalogue.db-journal"}) {
    RETURN_IF_ERROR(CheckOwner(folder / name));
  }
  struct stat info{};
  if (fstat(descriptor, &info) == 0 &&
      (info.st_uid != geteuid() || (info.st_mode & S_ISVTX) != 0 ||
       (info.st_mode & (S_IRWXG | S_IRWXO)) == 0 || fchmod(descriptor, S_IRWXU) == 0)) {
    return absl::OkStatus();
  }
  return absl::ErrnoToStatus(
      errno, "cannot close to other accounts the state directory " + folder.string());
}

// The status for `errno` after a lock was not granted.
absl::Status LockError(const std::string& folder) {
  if (const int cause = errno; cause != EWOULDBLOCK) {
    return absl::FailedPreconditionError(absl::StrCat(
        "cannot use the state directory ", folder, ": ", std::generic_category().message(cause)));
  }
  return absl::UnavailableError(
      absl::StrCat("the state directory ", folder, " is in use by another service"));
}

// On a shared file system, a lock on a folder holds only within its host. A record lock on a file
// goes to the file server.
absl::Status LockAgainstOtherHosts(const std::string& folder) {
  const int file =
      open((folder + "/lock").c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (file < 0) return LockError(folder);
  const struct flock whole{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  if (fcntl(file, F_SETLK, &whole) == 0) return absl::OkStatus();
  if (errno == EACCES) errno = EWOULDBLOCK;  // either means that it is taken
  absl::Status status = LockError(folder);
  close(file);
  return status;
}

// SQLite holds a record lock on a database for as long as it has it open. That shows a gateway of
// an earlier version on another host, which locks only the folder.
absl::Status CheckCatalogueIsClosed(const std::string& folder) {
  const absl::StatusOr<File> file = File::Open(folder + "/catalogue.db");
  struct flock holder{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  // The store reports a catalogue that cannot be opened.
  if (!file.ok() || fcntl(file->descriptor(), F_GETLK, &holder) != 0 || holder.l_type == F_UNLCK) {
    return absl::OkStatus();
  }
  return absl::UnavailableError(absl::StrCat(
      "the state directory ", folder, " is in use by another service, or by a program that has ",
      "its catalogue.db open"));
}

}  // namespace

absl::Status LockStateFolder(const std::string& folder) {
  const int lock = MakePrivateFolders(folder) ? LockFolder(folder) : -1;
  if (lock < 0) return LockError(folder);
  RETURN_IF_ERROR(KeepPrivate(lock, folder));
  RETURN_IF_ERROR(LockAgainstOtherHosts(folder));
  return CheckCatalogueIsClosed(folder);
}

absl::StatusOr<std::string> LockDefaultStateFolder(const std::string& listen,
                                                   const std::string& address_file) {
  ASSIGN_OR_RETURN(const fs::path home, StateHome());
  std::string first = home / FolderName(listen);
  // Clients find a service on port 0 by its address file, so that is what tells it from others.
  const bool any_port = !IsUnixAddress(listen) && listen.ends_with(":0");
  if (any_port)
    absl::StrAppend(&first, "-", Fingerprint(address_file.empty() ? "." : address_file));
  if (!IsOnLocalDisk(home)) absl::StrAppend(&first, "@", HostName());
  for (int number = 1;; ++number) {
    std::string folder = number == 1 ? first : absl::StrCat(first, ".", number);
    // Nobody chose this folder, so one that another account has made is not trusted.
    absl::Status status = LockStateFolder(folder);
    status.Update(CheckOwner(folder));
    if (status.ok()) return folder;
    if (!absl::IsUnavailable(status)) {
      return absl::Status(status.code(), absl::StrCat(status.message(), kAdvice));
    }
    if (!any_port) {
      return absl::UnavailableError(
          absl::StrCat("cannot listen on ", listen, ": ", status.message()));
    }
  }
}

}  // namespace tilewise::server
