#include "server/catalogue/client_process.h"

#include <sys/stat.h>

#include <csignal>
#include <fstream>
#include <limits>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace tilewise::server {

const std::string& BootId() {
  static const std::string& id = *[] {
    auto* text = new std::string;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> *text;
    return text;
  }();
  return id;
}

bool IsAlive(const v1::ClientProcess& process) {
  struct stat own_namespace{};
  if (process.pid() <= 0 || process.pid() > std::numeric_limits<pid_t>::max() ||
      process.boot_id() != BootId() || stat("/proc/self/ns/pid", &own_namespace) != 0 ||
      process.pid_namespace() != own_namespace.st_ino) {
    return false;
  }
  std::string line;
  std::getline(std::ifstream(absl::StrCat("/proc/", process.pid(), "/stat")), line, '\0');
  // /proc may hide other accounts' processes, but the kernel still tells whether they exist.
  if (line.empty()) return kill(static_cast<pid_t>(process.pid()), 0) != 0 && errno == EPERM;
  // The program's name may hold spaces. After it come the state and, 19 fields on, the start time.
  const std::vector<std::string_view> fields =
      absl::StrSplit(std::string_view(line).substr(line.rfind(')') + 1), ' ', absl::SkipEmpty());
  return fields.size() > 19 && fields[0] != "Z" &&
         fields[19] == absl::StrCat(process.start_ticks());
}

}  // namespace tilewise::server
