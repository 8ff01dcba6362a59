// Finds the cores and the memory that this process may use.
#pragma once

#include <cstdint>
#include <limits>
#include <string>

namespace tilewise {

struct HostResources {
  std::string processor;
  // The tightest quota of the process's control groups.
  double core_quota = std::numeric_limits<double>::infinity();
  // Both within the control groups' limits. File caches count as free.
  int64_t total_bytes = 0;
  int64_t free_bytes = 0;
};

// Reads /proc and /sys/fs/cgroup (version 1 or 2) under `root`.
HostResources ReadHostResources(const std::string& root = "");

}  // namespace tilewise
