#include "worker/comm/mpi/interfaces.h"

#include <fnmatch.h>
#include <ifaddrs.h>
#include <mpi.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_join.h"

namespace tilewise {
namespace {

// Open MPI's default.
constexpr std::string_view kUsuallyExcluded = "127.0.0.1/8,sppp";

// Those of Docker, Podman, libvirt, LXC and Kubernetes.
constexpr std::array kPatterns = {
    "docker*",  "br-????????????", "podman*",  "virbr*",   "lx[cd]br*",  "cni*",
    "flannel*", "tunl*",           "*.calico", "cilium_*", "kube-ipvs*", "nodelocaldns"};

std::vector<std::string> ContainerInterfaces() {
  ifaddrs* found = nullptr;
  if (getifaddrs(&found) != 0) return {};
  std::vector<std::string> names;
  for (const ifaddrs* each = found; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr == nullptr || each->ifa_addr->sa_family != AF_INET) continue;
    const auto fits = [&](const char* pattern) { return fnmatch(pattern, each->ifa_name, 0) == 0; };
    if (std::ranges::any_of(kPatterns, fits)) names.emplace_back(each->ifa_name);
  }
  freeifaddrs(found);
  return names;
}

// From the environment or a file of settings. Empty under another MPI.
std::string Setting(const char* name) {
  int index = 0;
  int size = 0;
  MPI_T_cvar_handle handle = MPI_T_CVAR_HANDLE_NULL;
  if (MPI_T_cvar_get_index(name, &index) != MPI_SUCCESS ||
      MPI_T_cvar_handle_alloc(index, nullptr, &handle, &size) != MPI_SUCCESS) {
    return "";
  }
  std::vector<char> text(size + 1);
  MPI_T_cvar_read(handle, text.data());
  MPI_T_cvar_handle_free(&handle);
  return text.data();
}

// A child looks the settings up, because reading them fixes their values, and Open MPI crashes if
// it starts after its tool interface has been closed.
bool SiteHasChosen() {
  constexpr int kChosen = 3;
  const pid_t child = fork();
  if (child == 0) {
    int provided = 0;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    const bool chosen =
        !Setting("btl_tcp_if_include").empty() || Setting("btl_tcp_if_exclude") != kUsuallyExcluded;
    _exit(chosen ? kChosen : 0);
  }
  int end = 0;
  return child > 0 && waitpid(child, &end, 0) == child && WEXITSTATUS(end) == kChosen;
}

}  // namespace

void AvoidContainerInterfaces() {
  std::vector<std::string> excluded = ContainerInterfaces();
  // Open MPI drops TCP altogether if it is given both a list to use and one to leave out.
  if (excluded.empty() || SiteHasChosen()) return;
  excluded.emplace_back(kUsuallyExcluded);
  setenv("OMPI_MCA_btl_tcp_if_exclude", absl::StrJoin(excluded, ",").c_str(), /*overwrite=*/1);
}

}  // namespace tilewise
