#include "client/cpp/internal/local_pool.h"

#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <mutex>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "core/status_macros.h"

namespace tilewise::internal {
namespace {

namespace fs = std::filesystem;

constexpr absl::Duration kPollInterval = absl::Milliseconds(5);
constexpr absl::Duration kStartTimeout = absl::Minutes(5);
constexpr absl::Duration kStopTimeout = absl::Seconds(10);

// The pipes to the gateways' standard inputs. A forked child closes its copies, which would keep
// the pools alive after this process is killed. Thread-safe, and never destroyed.
class InputPipes {
 public:
  static InputPipes& Get() {
    static auto* const pipes = new InputPipes;
    return *pipes;
  }

  // As `pipe2`. Give the writing end back to `Close`.
  bool Open(int (&ends)[2]) {
    const std::lock_guard lock(mutex_);
    if (pipe2(ends, O_CLOEXEC) != 0) return false;
    open_.insert(ends[1]);
    return true;
  }

  void Close(int pipe) {
    const std::lock_guard lock(mutex_);
    if (open_.erase(pipe) > 0) close(pipe);
  }

 private:
  InputPipes() {
    pthread_atfork([] { Get().mutex_.lock(); }, [] { Get().mutex_.unlock(); },
                   [] {
                     for (const int pipe : std::exchange(Get().open_, {})) close(pipe);
                     Get().mutex_.unlock();
                   });
  }

  std::mutex mutex_;
  std::set<int> open_;
};

absl::StatusOr<fs::path> MakeFolder() {
  // A Unix socket's path holds 107 bytes.
  constexpr size_t kMaxParentLength = 80;
  std::error_code error;
  fs::path parent = fs::absolute(fs::temp_directory_path(error), error);
  if (error || parent.native().size() > kMaxParentLength) parent = "/tmp";
  std::string folder = parent / "tilewise-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot make a folder in ", parent.string()));
  }
  return folder;
}

std::vector<std::string> PoolFlags(const LocalPoolOptions& options) {
  std::vector<std::string> flags;
  const auto add = [&](std::string_view flag, const absl::AlphaNum& value) {
    if (value.size() > 0) flags.push_back(absl::StrCat(flag, "=", value));
  };
  if (options.ranks) add("--ranks", *options.ranks);
  add("--device", options.device);
  if (options.grid) add("--grid", absl::StrCat(options.grid->rows, "x", options.grid->cols));
  if (options.block_size) add("--block-size", *options.block_size);
  add("--communicator", options.communicator);
  if (options.threads) add("--threads", *options.threads);
  if (options.memory_limit_bytes) add("--memory-limit", *options.memory_limit_bytes);
  if (options.host_memory_limit_bytes) add("--host-memory-limit", *options.host_memory_limit_bytes);
  add("--data-root", options.data_root);
  return flags;
}

}  // namespace

std::string GatewayProgram() {
  constexpr const char* kName = "tilewise-gateway";
  std::error_code error;
  const fs::path beside = fs::read_symlink("/proc/self/exe", error).parent_path() / kName;
  return fs::exists(beside, error) ? beside.string() : kName;
}

absl::StatusOr<std::unique_ptr<LocalPool>> LocalPool::Start(const LocalPoolOptions& options,
                                                            const std::stop_token& stop) {
  const char* const required = std::getenv("TILEWISE_REQUIRE_SERVER");
  if (required != nullptr && *required != '\0' && std::string_view(required) != "0") {
    return absl::FailedPreconditionError(
        "TILEWISE_REQUIRE_SERVER forbids a private pool; name a server, as with TILEWISE_SERVER");
  }
  std::unique_ptr<LocalPool> pool(new LocalPool);
  ASSIGN_OR_RETURN(pool->folder_, MakeFolder());
  std::vector<std::string> arguments = PoolFlags(options);
  arguments.insert(arguments.begin(),
                   {options.program.empty() ? GatewayProgram() : options.program, "--listen",
                    pool->address(), "--address-file", pool->folder_ / "address"});
  arguments.insert(arguments.end(), {"--scratch", "--exit-with-stdin", "--quiet"});
  RETURN_IF_ERROR(pool->Spawn(std::move(arguments)));
  RETURN_IF_ERROR(pool->WaitUntilReady(stop));
  return pool;
}

LocalPool::~LocalPool() {
  InputPipes::Get().Close(input_pipe_);
  // A child that was cloned without `fork` may hold the pipe open too.
  if (!HasExited()) kill(pid_, SIGTERM);
  const absl::Time deadline = absl::Now() + kStopTimeout;
  while (!HasExited()) {
    if (absl::Now() > deadline) kill(-pid_, SIGKILL);
    absl::SleepFor(kPollInterval);
  }
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

absl::Status LocalPool::Spawn(std::vector<std::string> arguments) {
  int ends[2];
  if (!InputPipes::Get().Open(ends)) return absl::ErrnoToStatus(errno, "cannot make a pipe");
  input_pipe_ = ends[1];

  const fs::path log = folder_ / "log";
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, ends[0], STDIN_FILENO);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);

  // In a process group of its own, the pool does not get the terminal's Ctrl-C.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  const int error = posix_spawnp(&pid_, argv[0], &files, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  close(ends[0]);
  if (error == 0) return absl::OkStatus();
  pid_ = 0;
  return absl::ErrnoToStatus(
      error, absl::StrCat("a private pool needs tilewise-gateway beside this program or on PATH; ",
                          "cannot run ", arguments[0]));
}

absl::Status LocalPool::WaitUntilReady(const std::stop_token& stop) {
  std::error_code ignored;
  // Polls are counted, so time for which this process was suspended is not.
  for (absl::Duration waited; !fs::exists(folder_ / "address", ignored); waited += kPollInterval) {
    if (stop.stop_requested()) return absl::CancelledError("stopped while the pool was starting");
    if (HasExited() || waited > kStartTimeout) {
      std::string log;
      std::getline(std::ifstream(folder_ / "log"), log, '\0');
      const std::string message =
          absl::StrCat("the private pool did not start: ", absl::StripAsciiWhitespace(log));
      return pid_ == 0 && WIFEXITED(wait_status_) ? absl::FailedPreconditionError(message)
                                                  : absl::UnavailableError(message);
    }
    absl::SleepFor(kPollInterval);
  }
  return absl::OkStatus();
}

bool LocalPool::HasExited() {
  if (pid_ != 0 && waitpid(pid_, &wait_status_, WNOHANG) != 0) pid_ = 0;
  return pid_ == 0;
}

}  // namespace tilewise::internal
