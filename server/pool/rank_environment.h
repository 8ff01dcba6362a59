// The environment variables of a launcher and of the ranks that it starts.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "server/pool/launcher.h"

namespace tilewise::server {

using Variables = std::map<std::string, std::string>;

// This process's own, adapted. `folder` is private to the launch.
Variables RankEnvironment(const LaunchOptions& options, const std::string& folder);

// The names that ranks on other hosts need too. ssh passes none on by itself.
std::vector<std::string> NamesToForward(const Variables& variables);

}  // namespace tilewise::server
