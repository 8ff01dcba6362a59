// Starts the ranks with tilewise-launch, mpirun or srun, and makes sure that they end.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/base/call.h"
#include "server/host/host.h"

namespace tilewise::server {

struct LaunchOptions {
  std::string program = "local";  // "local", "mpirun", "srun", or "none" if others start the ranks
  std::vector<std::string> arguments;
  bool one_host = true;
  std::string secret;  // the link's; it is handed to the ranks only on one host
  std::chrono::seconds start_timeout{60};
  std::string program_folder;  // holds tilewise-rank and tilewise-launch, and perhaps mpirun
  std::vector<std::string> rank_arguments;
};

// Owns the launcher's process. The kernel ends that process when the thread that started it ends,
// so that thread must outlive it. Not thread-safe.
class Launcher {
 public:
  static absl::StatusOr<std::unique_ptr<Launcher>> Start(const LaunchOptions& options, int ranks,
                                                         const std::string& challenge);
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  ~Launcher();

  // How the launcher ended, if it has.
  std::optional<std::string> Exit() const;
  bool AwaitExit(Clock::duration timeout) const;
  // Ends the launcher and those of `rank_pids` that it started, even stopped ones.
  void Kill(const std::vector<int>& rank_pids);

 private:
  Launcher(std::string program, pid_t pid, std::unique_ptr<ScratchFolder> folder)
      : program_(std::move(program)), pid_(pid), folder_(std::move(folder)) {}

  std::string program_;
  pid_t pid_;  // also its session's id; 0 if there is none, or once it has been reaped
  // New for each launch, so that a restart needs nothing that may have been cleaned away.
  std::unique_ptr<ScratchFolder> folder_;
};

}  // namespace tilewise::server
