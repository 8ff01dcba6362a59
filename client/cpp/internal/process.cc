#include "client/cpp/internal/process.h"

#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace tilewise::internal {
namespace {

// The process that opened the first session, or 0.
std::atomic<pid_t> owner = 0;

}  // namespace

std::optional<v1::ClientProcess> ThisProcess() {
  // Field 22, counted from the field after the program's name.
  constexpr size_t kStartTicks = 19;
  std::string status;
  std::getline(std::ifstream("/proc/self/stat"), status, '\0');
  // The program's name is in parentheses, and may hold any bytes.
  const std::vector<std::string> fields =
      absl::StrSplit(status.substr(status.rfind(')') + 1), ' ', absl::SkipEmpty());
  v1::ClientProcess process;
  uint64_t ticks = 0;
  struct stat pid_namespace = {};
  if (fields.size() <= kStartTicks || !absl::SimpleAtoi(fields[kStartTicks], &ticks) ||
      !std::getline(std::ifstream("/proc/sys/kernel/random/boot_id"), *process.mutable_boot_id()) ||
      stat("/proc/self/ns/pid", &pid_namespace) != 0) {
    return std::nullopt;
  }
  process.set_pid_namespace(pid_namespace.st_ino);
  process.set_pid(getpid());
  process.set_start_ticks(ticks);
  return process;
}

absl::Status ClaimProcess() {
  pid_t none = 0;
  owner.compare_exchange_strong(none, getpid());
  return CheckProcess();
}

absl::Status CheckProcess() {
  if (!InForkedChild()) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "this process was forked from process ", owner.load(),
      ", which had used Tilewise, and gRPC does not survive a fork; start a new program with "
      "posix_spawn or exec, connect there, and pass matrices by name"));
}

bool InForkedChild() { return owner != 0 && owner != getpid(); }

}  // namespace tilewise::internal
