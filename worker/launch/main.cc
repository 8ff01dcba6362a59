// tilewise-launch: runs the ranks of one host as an MPI job, and ends them all when one fails. It
// takes the place of mpirun, which listens on every interface.
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "worker/launch/pmix_server.h"

namespace tilewise {
namespace {

constexpr int kUsageError = 2;
constexpr std::string_view kUsage = "usage: tilewise-launch RANKS FOLDER PROGRAM [ARGUMENT]...";

using RanksByPid = std::map<pid_t, int>;

Variables OwnVariables() {
  Variables variables;
  for (char** entry = environ; *entry != nullptr; ++entry) variables.emplace_back(*entry);
  return variables;
}

void ConfigureMpi(const std::string& folder) {
  // Those of an enclosing job would lead the ranks to its server, or open ours to other hosts.
  for (const std::string& entry : OwnVariables()) {
    if (entry.starts_with("PMIX_")) unsetenv(entry.substr(0, entry.find('=')).c_str());
  }
  const auto set = [](const char* name, const std::string& value) {
    setenv(name, value.c_str(), /*overwrite=*/1);
  };
  set("PMIX_MCA_gds", "hash");  // the job's data stays out of files
  set("OMPI_MCA_pml", "ob1");
  set("OMPI_MCA_btl", "self,sm");
  set("OMPI_MCA_btl_sm_backing_directory", folder);
  set("OMPI_MCA_mpi_yield_when_idle", "1");
  // A release carries Open MPI, which must be told where it was unpacked.
  std::error_code ignored;
  const std::filesystem::path home =
      std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path().parent_path();
  if (!std::filesystem::exists(home / "share/openmpi", ignored)) return;
  set("OPAL_PREFIX", home);
  set("PMIX_PREFIX", home);
}

absl::StatusOr<pid_t> StartRank(char** command, Variables variables) {
  for (std::string& entry : OwnVariables()) variables.push_back(std::move(entry));
  std::vector<char*> environment;
  for (std::string& entry : variables) environment.push_back(entry.data());
  environment.push_back(nullptr);
  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid < 0) return absl::ErrnoToStatus(errno, absl::StrCat("cannot start ", command[0]));
  if (pid > 0) return pid;
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() == parent) execve(command[0], command, environment.data());
  _exit(127);
}

// Returns when all ranks have succeeded, one has failed, or another signal than SIGCHLD has come.
absl::Status AwaitRanks(const sigset_t& signals, RanksByPid& running) {
  for (int signal = 0; !running.empty() && sigwait(&signals, &signal) == 0 && signal == SIGCHLD;) {
    int end = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &end, WNOHANG)) > 0;) {
      const auto rank = running.extract(pid);
      if (rank.empty() || end == 0) continue;
      return absl::AbortedError(absl::StrCat(
          "rank ", rank.mapped(), WIFEXITED(end) ? " exited with status " : " was ended by signal ",
          WIFEXITED(end) ? WEXITSTATUS(end) : WTERMSIG(end)));
    }
  }
  return absl::OkStatus();
}

absl::Status Run(int ranks, const std::string& folder, char** command, RanksByPid& running) {
  // Blocked before PMIx starts its threads, so that only `AwaitRanks` takes them.
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGINT, SIGTERM}) sigaddset(&signals, signal);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGCHLD, SIG_DFL);
  ConfigureMpi(folder);
  ASSIGN_OR_RETURN(const std::vector<Variables> variables, StartPmixServer(ranks, folder));
  for (int rank = 0; rank < ranks; ++rank) {
    ASSIGN_OR_RETURN(const pid_t pid, StartRank(command, variables[rank]));
    running[pid] = rank;
  }
  return AwaitRanks(signals, running);
}

}  // namespace
}  // namespace tilewise

int main(int argc, char** argv) {
  int ranks = 0;
  if (argc < 4 || !absl::SimpleAtoi(argv[1], &ranks) || ranks < 1) {
    std::cerr << tilewise::kUsage << '\n';
    return tilewise::kUsageError;
  }
  tilewise::RanksByPid running;
  const absl::Status status = tilewise::Run(ranks, argv[2], argv + 3, running);
  if (!status.ok()) std::cerr << absl::StrCat("tilewise-launch: ", status.message(), "\n");
  for (const auto& [pid, rank] : running) kill(pid, SIGKILL);
  for (const auto& [pid, rank] : running) waitpid(pid, nullptr, 0);
  // PMIx's threads are still running, so no destructor may.
  std::_Exit(status.ok() ? EXIT_SUCCESS : EXIT_FAILURE);
}
