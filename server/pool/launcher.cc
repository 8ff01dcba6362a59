#include "server/pool/launcher.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/status_macros.h"
#include "server/monitor/log.h"
#include "server/pool/rank_environment.h"

namespace tilewise::server {
namespace {

constexpr auto kTerminationGrace = std::chrono::seconds(2);

absl::StatusOr<std::string> FindProgram(const std::string& name,
                                        const std::string& program_folder) {
  const char* const path = std::getenv("PATH");
  std::vector<std::string> folders = absl::StrSplit(path ? path : "", ':', absl::SkipEmpty());
  folders.insert(folders.begin(), program_folder);
  for (const std::string& folder : folders) {
    if (std::string file = absl::StrCat(folder, "/", name); access(file.c_str(), X_OK) == 0)
      return file;
  }
  return absl::NotFoundError(absl::StrCat(name, " is neither in ", program_folder, " nor on PATH",
                                          name == "mpirun" ? "; install Open MPI 5" : ""));
}

std::vector<std::string> LauncherArguments(const LaunchOptions& options, int ranks,
                                           const std::string& folder, const Variables& variables) {
  const std::string count = absl::StrCat(ranks);
  if (options.program == "local") return {count, folder};
  if (options.program == "srun") return {"--ntasks=" + count, "--mpi=pmix", "--kill-on-bad-exit=1"};
  // clang-format off
  std::vector<std::string> arguments = {
      "-n", count, "--allow-run-as-root",
      "--bind-to", "none",                 // or BLAS would get one core per rank
      "--mca", "mpi_yield_when_idle", "1",
      "--prtemca", "prte_allowed_exit_without_sync", "1"};  // ranks leave without MPI_Finalize
  if (!options.one_host) {
    for (const std::string& name : NamesToForward(variables)) {
      arguments.insert(arguments.end(), {"-x", name});
    }
    return arguments;
  }
  arguments.insert(arguments.end(), {
      "--map-by", ":OVERSUBSCRIBE",
      "--mca", "pml", "ob1",
      "--mca", "btl", "self,sm",           // skip probing the networks
      "--mca", "btl_sm_backing_directory", folder});
  // clang-format on
  return arguments;
}

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Runs between fork and exec, so it makes only async-signal-safe calls.
[[noreturn]] void Exec(pid_t parent, int output, char** arguments, char** environment) {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  setsid();  // Ctrl-C in a terminal reaches the gateway alone
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() == parent) {
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    execve(arguments[0], arguments, environment);
  }
  _exit(127);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Launcher>> Launcher::Start(const LaunchOptions& options, int ranks,
                                                          const std::string& challenge) {
  if (options.program == "none") return std::unique_ptr<Launcher>(new Launcher("", 0, nullptr));
  const std::string name = options.program == "local" ? "tilewise-launch" : options.program;
  ASSIGN_OR_RETURN(const std::string program, FindProgram(name, options.program_folder));
  const std::string rank_program = options.program_folder + "/tilewise-rank";
  if (access(rank_program.c_str(), X_OK) != 0) {
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot run ", rank_program));
  }
  ASSIGN_OR_RETURN(std::unique_ptr<ScratchFolder> scratch, ScratchFolder::Make());
  const std::string folder = scratch->path();

  const Variables variables = RankEnvironment(options, folder);
  std::vector<std::string> arguments = LauncherArguments(options, ranks, folder, variables);
  arguments.insert(arguments.begin(), program);
  arguments.insert(arguments.end(), options.arguments.begin(), options.arguments.end());
  arguments.insert(arguments.end(), {rank_program, "--pool", challenge});
  arguments.insert(arguments.end(), options.rank_arguments.begin(), options.rank_arguments.end());
  std::vector<std::string> environment;
  for (const auto& [name, value] : variables) environment.push_back(absl::StrCat(name, "=", value));
  const int output = ChildOutput();
  std::vector<char*> argv = Pointers(arguments);
  std::vector<char*> envp = Pointers(environment);

  prctl(PR_SET_CHILD_SUBREAPER, 1);  // ranks that outlive their launcher become ours to reap
  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid < 0) return absl::ErrnoToStatus(errno, "cannot start " + program);
  if (pid == 0) Exec(parent, output, argv.data(), envp.data());
  return std::unique_ptr<Launcher>(new Launcher(name, pid, std::move(scratch)));
}

Launcher::~Launcher() { Kill({}); }

std::optional<std::string> Launcher::Exit() const {
  if (pid_ == 0) return std::nullopt;
  // It stays unreaped, so that its id cannot pass to another process before `Kill`.
  siginfo_t info{};
  if (waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == 0) {
    return std::nullopt;
  }
  return absl::StrCat(program_,
                      info.si_code == CLD_EXITED ? " exited with status " : " was ended by signal ",
                      info.si_status);
}

bool Launcher::AwaitExit(Clock::duration timeout) const {
  const Clock::time_point deadline = Clock::now() + timeout;
  while (pid_ != 0 && !Exit()) {
    if (Clock::now() >= deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

void Launcher::Kill(const std::vector<int>& rank_pids) {
  if (pid_ == 0) return;
  const auto is_ours = [&](pid_t rank) { return rank > 0 && getsid(rank) == pid_; };
  for (const pid_t rank : rank_pids) {
    if (is_ours(rank)) kill(rank, SIGKILL);
  }
  kill(pid_, SIGTERM);
  kill(pid_, SIGCONT);
  if (!AwaitExit(kTerminationGrace)) {
    kill(pid_, SIGKILL);
    AwaitExit(kTerminationGrace);
  }
  // A rank's memory must be back before the next pool asks for it.
  const Clock::time_point deadline = Clock::now() + 5 * kTerminationGrace;
  for (const pid_t rank : rank_pids) {
    while (is_ours(rank) && waitpid(rank, nullptr, WNOHANG) == 0 && Clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }
  while (waitpid(-1, nullptr, WNOHANG) > 0) {
  }
  pid_ = 0;
}

}  // namespace tilewise::server
