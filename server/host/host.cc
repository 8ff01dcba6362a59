#include "server/host/host.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "core/status_macros.h"

namespace tilewise::server {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kScratchPrefix = "tilewise-pool.";

void RemoveAbandonedScratch(const std::string& parent) {
  std::error_code error;
  for (fs::directory_iterator entry(parent, error), end; entry != end; entry.increment(error)) {
    const fs::path& path = entry->path();
    struct stat info{};
    // A gateway locks its folder before it puts anything there, so an empty one may be a new one's.
    if (!path.filename().string().starts_with(kScratchPrefix) || lstat(path.c_str(), &info) != 0 ||
        !S_ISDIR(info.st_mode) || info.st_uid != geteuid() || fs::is_empty(path, error)) {
      continue;
    }
    if (const int lock = LockFolder(path); lock >= 0) {
      fs::remove_all(path, error);
      close(lock);
    }
  }
}

}  // namespace

bool IsUnixAddress(std::string_view address) {
  return address.starts_with(kUnixScheme) || address.starts_with(kAbstractScheme);
}

bool IsLocalAddress(const std::string& address) {
  if (IsUnixAddress(address)) return true;
  const std::string host = address.substr(0, address.rfind(':'));
  in_addr number{};
  if (inet_pton(AF_INET, host.c_str(), &number) != 1) return host == "[::1]";
  return ntohl(number.s_addr) >> 24 == IN_LOOPBACKNET;
}

std::string HostName() {
  char name[256] = {};
  gethostname(name, sizeof name - 1);
  return name;
}

absl::StatusOr<std::string> CheckListenAddress(const std::string& address, bool may_be_public) {
  if (IsUnixAddress(address)) return address;
  ASSIGN_OR_RETURN(std::string checked, CheckTcpAddress("--listen", address));
  if (may_be_public || IsLocalAddress(checked)) return checked;
  return absl::InvalidArgumentError(absl::StrCat(
      "--listen ", address, " is not a loopback address, so it needs --tls-cert, --tls-key and ",
      "--token-file; or add --insecure if everyone who can reach it is trusted"));
}

absl::StatusOr<std::string> CheckTcpAddress(std::string_view flag, const std::string& address) {
  const size_t colon = address.rfind(':');
  int port = -1;
  if (colon == std::string::npos || colon == 0 ||
      !absl::SimpleAtoi(address.substr(colon + 1), &port) || port < 0 || port > 65535) {
    return absl::InvalidArgumentError(absl::StrCat(flag, " ", address, " is not HOST:PORT",
                                                   flag == "--listen" ? " or unix:PATH" : ""));
  }
  std::string host = address.substr(0, colon);
  // gRPC is content to bind one of a name's addresses, so two servers could share "localhost".
  if (host == "localhost") host = "127.0.0.1";
  return absl::StrCat(host, ":", port);
}

std::string BoundAddress(const std::string& address, int port) {
  if (IsUnixAddress(address)) return address;
  return absl::StrCat(address.substr(0, address.rfind(':') + 1), port);
}

bool MakePrivateFolders(const fs::path& folder) {
  fs::path made;
  for (const fs::path& part : folder) {
    made /= part;
    if (access(made.c_str(), F_OK) != 0 && mkdir(made.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
      return false;
    }
  }
  return true;
}

int LockFolder(const std::string& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0 || flock(descriptor, LOCK_EX | LOCK_NB) == 0) return descriptor;
  const int error = errno;
  close(descriptor);
  errno = error;
  return -1;
}

absl::Status WriteFileAtomically(const std::string& path, const std::string& text) {
  const std::string draft = absl::StrCat(path, ".", getpid(), ".tmp");
  if (std::ofstream(draft) << text << std::flush && rename(draft.c_str(), path.c_str()) == 0) {
    return absl::OkStatus();
  }
  const int cause = errno;
  unlink(draft.c_str());
  return absl::ErrnoToStatus(cause, absl::StrCat("cannot write ", path));
}

absl::StatusOr<std::unique_ptr<ScratchFolder>> ScratchFolder::Make() {
  const char* const chosen = std::getenv("TMPDIR");
  // TMPDIR itself may have been cleaned away.
  const std::string parent =
      chosen != nullptr && *chosen == '/' && access(chosen, W_OK | X_OK) == 0 ? chosen : "/tmp";
  RemoveAbandonedScratch(parent);
  std::string path = absl::StrCat(parent, "/", kScratchPrefix, "XXXXXX");
  const int lock = mkdtemp(path.data()) ? LockFolder(path) : -1;
  if (lock < 0) return absl::ErrnoToStatus(errno, absl::StrCat("cannot make a folder in ", parent));
  // Shows the next gateway that the folder has been locked, even if nothing else is put there.
  mkdir((path + "/locked").c_str(), S_IRWXU);
  return std::unique_ptr<ScratchFolder>(new ScratchFolder(std::move(path), lock));
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
  close(lock_);
}

}  // namespace tilewise::server
