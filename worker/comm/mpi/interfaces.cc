#include "worker/comm/mpi/interfaces.h"

#include <fnmatch.h>
#include <ifaddrs.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"

namespace tilewise {
namespace {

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

}  // namespace

void AvoidContainerInterfaces() {
  std::vector<std::string> excluded = ContainerInterfaces();
  int provided = 0;
  if (excluded.empty() || MPI_T_init_thread(MPI_THREAD_SERIALIZED, &provided) != MPI_SUCCESS)
    return;
  const bool listed = !Setting("btl_tcp_if_include").empty();
  if (std::string others = Setting("btl_tcp_if_exclude"); !others.empty()) {
    excluded.push_back(std::move(others));
  }
  MPI_T_finalize();
  // Open MPI drops TCP altogether if it is given both lists.
  if (listed) return;
  setenv("OMPI_MCA_btl_tcp_if_exclude", absl::StrJoin(excluded, ",").c_str(), /*overwrite=*/1);
}

}  // namespace tilewise
