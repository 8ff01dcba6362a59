#include "server/pool/rank_environment.h"

#include <unistd.h>

#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "absl/strings/str_split.h"
#include "core/link/link.h"

namespace tilewise::server {
namespace {

bool StartsWithAny(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view one) { return name.starts_with(one); });
}

// mpirun would spread the ranks over the hosts of the allocation that these describe.
bool DescribesAllocation(const Variables::value_type& variable) {
  return StartsWithAny(variable.first, {"SLURM_", "PBS_", "LSB_", "SGE_", "PE_HOSTFILE", "PALS_"});
}

}  // namespace

Variables RankEnvironment(const LaunchOptions& options, const std::string& folder) {
  Variables variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    variables.insert(
        std::pair<std::string, std::string>(absl::StrSplit(*entry, absl::MaxSplits('=', 1))));
  }
  // Or OpenBLAS starts a thread for every core as it loads, before the rank knows its share.
  variables["OPENBLAS_NUM_THREADS"] = "1";
  // Other hosts lack the folder, ssh needs the real home, and the environment travels in clear.
  if (!options.one_host) return variables;
  std::erase_if(variables, DescribesAllocation);
  // GPU drivers keep the kernels that they compile under the real home, for the next pool.
  if (const auto home = variables.find("HOME"); home != variables.end()) {
    variables.try_emplace("CUDA_CACHE_PATH", home->second + "/.nv/ComputeCache");
    variables.try_emplace("XDG_CACHE_HOME", home->second + "/.cache");
  }
  variables["HOME"] = variables["TMPDIR"] = folder;
  variables[kLinkSecretVariable] = options.secret;
  return variables;
}

std::vector<std::string> NamesToForward(const Variables& variables) {
  std::vector<std::string> names;
  for (const auto& [name, value] : variables) {
    const bool wanted = StartsWithAny(name, {"LD_LIBRARY_PATH", "NCCL_", "RCCL_", "OPENBLAS_",
                                             "CUDA_CACHE_", "OCL_ICD_"}) ||
                        (name.starts_with("TILEWISE_") && name.ends_with("_PLUGIN"));
    // With one id, NCCL would take all hosts for the same.
    if (wanted && name != "NCCL_HOSTID") names.push_back(name);
  }
  return names;
}

}  // namespace tilewise::server
