// A private pool: a gateway process that this process starts and stops.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cpp/options.h"

namespace tilewise::internal {

// Beside this program if it is there, or else the bare name, for a search of PATH.
std::string GatewayProgram();

// Owns the gateway and its folder. The gateway also stops if this process dies, because it exits
// when its standard input ends.
class LocalPool {
 public:
  // Returns when the pool is ready.
  static absl::StatusOr<std::unique_ptr<LocalPool>> Start(const LocalPoolOptions& options,
                                                          const std::stop_token& stop);
  LocalPool(const LocalPool&) = delete;
  LocalPool& operator=(const LocalPool&) = delete;
  ~LocalPool();

  std::string address() const { return "unix:" + (folder_ / "socket").string(); }

 private:
  LocalPool() = default;

  absl::Status Spawn(std::vector<std::string> arguments);
  absl::Status WaitUntilReady(const std::stop_token& stop);
  bool HasExited();

  std::filesystem::path folder_;
  // 0 when no process is left to wait for.
  pid_t pid_ = 0;
  int wait_status_ = 0;
  int input_pipe_ = -1;
};

}  // namespace tilewise::internal
