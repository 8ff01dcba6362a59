#include "server/host_admission.h"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace tilewise::server {

int64_t PhysicalMemoryBytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

int64_t HostShare(const v1::Pool& pool, int64_t host_bytes) {
  std::map<std::string_view, int> ranks_by_host;
  int most = 1;
  for (const v1::Rank& rank : pool.ranks()) most = std::max(most, ++ranks_by_host[rank.host()]);
  return host_bytes / 10 * 9 / most;
}

absl::Status CheckHostPeak(const v1::StepPlan& plan, int64_t limit) {
  if (plan.peak_host_bytes_per_rank() <= limit) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("it needs ", plan.peak_host_bytes_per_rank(),
                   " bytes of host memory per rank but a rank has ", limit,
                   "; raise --host-memory-limit, or use a pool with more hosts"));
}

}  // namespace tilewise::server
