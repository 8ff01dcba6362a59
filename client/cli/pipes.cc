#include "client/cli/pipes.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <map>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "client/cli/interrupt.h"
#include "core/status_macros.h"

namespace tilewise::cli {
namespace {

bool IsStandardInput(const std::string& source) { return source == "-" || source == "/dev/stdin"; }

// An endless pipe must not fill the disk. This leaves as much again free, up to 1 GiB.
absl::Status CheckRoom(const File& copy, uint64_t size) {
  struct statvfs disk{};
  if (fstatvfs(copy.descriptor(), &disk) != 0) return FileError(copy.name());
  const uint64_t room = uint64_t{disk.f_bavail} * disk.f_frsize;
  if (disk.f_blocks == 0 || room >= std::min(size, uint64_t{1} << 30)) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat(copy.name(), ": has more than the ", size, " bytes that fit in TMPDIR"));
}

absl::StatusOr<File> CopyPipe(const std::string& source, const std::string& name) {
  constexpr int kPollMilliseconds = 100;
  const File pipe(IsStandardInput(source) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                          : open(source.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK),
                  name);
  if (pipe.descriptor() < 0) return FileError(name);
  ASSIGN_OR_RETURN(File copy, OpenScratch(name));
  std::vector<std::byte> buffer(1 << 20);
  for (int64_t size = 0; !InterruptToken().stop_requested();) {
    pollfd readable = {.fd = pipe.descriptor(), .events = POLLIN};
    if (poll(&readable, 1, kPollMilliseconds) <= 0) continue;
    const ssize_t count = read(pipe.descriptor(), buffer.data(), buffer.size());
    if (count == 0) return copy;
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) continue;
    if (count < 0) return FileError(name);
    RETURN_IF_ERROR(copy.WriteAt(size, std::span(buffer).first(count)));
    size += count;
    RETURN_IF_ERROR(CheckRoom(copy, size));
  }
  return absl::CancelledError("interrupted");
}

}  // namespace

bool IsPipe(const std::string& source) {
  struct stat about{};
  return IsStandardInput(source) || (stat(source.c_str(), &about) == 0 && S_ISFIFO(about.st_mode));
}

absl::StatusOr<std::vector<MatrixInput>> FindInputs(const std::string& source) {
  if (!IsPipe(source)) return FindMatrixInputs(source);
  static absl::NoDestructor<std::map<std::string, File>> copies;
  const std::string name = IsStandardInput(source) ? "standard input" : source;
  if (!copies->contains(name)) {
    ASSIGN_OR_RETURN(File copy, CopyPipe(source, name));
    copies->emplace(name, std::move(copy));
  }
  // Opening it anew gives each reader a position of its own.
  const std::string path = absl::StrCat("/proc/self/fd/", copies->at(name).descriptor());
  const auto reopen = [name, path]() -> absl::StatusOr<File> {
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return FileError(name);
    return File(descriptor, name);
  };
  return std::vector<MatrixInput>{{name, reopen}};
}

void ReserveStandardOutput(const std::string& destination) {
  // The matrix is written to the descriptor, and not through the stream.
  if (IsStandardOutput(destination)) stdout = stderr;
}

void SurviveClosedPipes() {
  // Unlike SIG_IGN, a handler does not pass to the programs that this one starts.
  std::signal(SIGPIPE, [](int) {});
}

void EndIfPipeClosed(const absl::Status& status) {
  if (!status.message().ends_with(absl::ErrnoToStatus(EPIPE, kStandardOutputName).message()))
    return;
  std::signal(SIGPIPE, SIG_DFL);
  std::raise(SIGPIPE);
}

}  // namespace tilewise::cli
