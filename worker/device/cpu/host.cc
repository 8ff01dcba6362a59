#include "worker/device/cpu/host.h"

#include <algorithm>
#include <fstream>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace tilewise {
namespace {

// The rest of the first line that starts with `key`; empty if there is none.
std::string Field(const std::string& path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(key)) continue;
    return line.substr(std::min(line.size(), line.find_first_not_of(": \t", key.size())));
  }
  return "";
}

// Word number `word` of that field. Control groups write "max" or −1 for no limit.
std::optional<int64_t> Number(const std::string& path, std::string_view key = "", size_t word = 0) {
  const std::vector<std::string> words = absl::StrSplit(Field(path, key), ' ');
  int64_t value = 0;
  if (word >= words.size() || !absl::SimpleAtoi(words[word], &value) || value < 0) return {};
  return value;
}

void LimitCores(HostResources& host, std::optional<int64_t> quota, std::optional<int64_t> period) {
  if (!quota || period.value_or(0) == 0) return;
  host.core_quota = std::min(host.core_quota, static_cast<double>(*quota) / *period);
}

void LimitMemory(HostResources& host, std::optional<int64_t> limit, std::optional<int64_t> used,
                 int64_t cached) {
  if (!limit) return;
  host.total_bytes = std::min(host.total_bytes, *limit);
  const int64_t held = std::clamp<int64_t>(used.value_or(0) - cached, 0, *limit);
  host.free_bytes = std::min(host.free_bytes, *limit - held);
}

// A folder has the files of one version of control groups, or none.
void ApplyControlGroup(HostResources& host, const std::string& folder) {
  const auto read = [&](const char* file, std::string_view key = "", size_t word = 0) {
    return Number(folder + "/" + file, key, word);
  };
  const auto cached = [&](const std::string& prefix) {
    return read("memory.stat", prefix + "active_file").value_or(0) +
           read("memory.stat", prefix + "inactive_file").value_or(0);
  };
  LimitCores(host, read("cpu.max"), read("cpu.max", "", 1));
  LimitCores(host, read("cpu.cfs_quota_us"), read("cpu.cfs_period_us"));
  LimitMemory(host, read("memory.max"), read("memory.current"), cached(""));
  LimitMemory(host, read("memory.limit_in_bytes"), read("memory.usage_in_bytes"), cached("total_"));
}

}  // namespace

HostResources ReadHostResources(const std::string& root) {
  HostResources host;
  host.processor = Field(root + "/proc/cpuinfo", "model name");
  host.total_bytes = Number(root + "/proc/meminfo", "MemTotal").value_or(0) * 1024;
  host.free_bytes = Number(root + "/proc/meminfo", "MemAvailable").value_or(0) * 1024;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // id:controllers:path. Every ancestor's limits apply too.
    const std::vector<std::string> parts = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (parts.size() != 3) continue;
    std::string folder = root + "/sys/fs/cgroup/" + parts[1];
    ApplyControlGroup(host, folder);
    for (const std::string_view name : absl::StrSplit(parts[2], '/', absl::SkipEmpty())) {
      ApplyControlGroup(host, folder.append("/").append(name));
    }
  }
  return host;
}

}  // namespace tilewise
