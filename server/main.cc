// tilewise-gateway: starts a pool and serves it until it is told to stop.
#include <malloc.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/status_macros.h"
#include "server/flags.h"
#include "server/gateway.h"
#include "server/host.h"
#include "server/rpc/servers.h"
#include "server/supervisor.h"

namespace tilewise::server {
namespace {

constexpr int kStartPollMs = 5;
constexpr int kExpiryPollMs = 250;

void Print(std::string_view message) { absl::FPrintF(stderr, "tilewise serve: %s\n", message); }

// By default glibc maps and unmaps every tile's buffer, which costs more than filling it. Few
// arenas keep the sum of their free buffers small.
void ReuseTileBuffers() {
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  mallopt(M_ARENA_MAX, 2);
}

// A stopping signal or, if asked for, the end of standard input. Make it before any thread, so that
// all threads block the signals.
class StopRequest {
 public:
  explicit StopRequest(bool watch_stdin) {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int signal : {SIGINT, SIGTERM}) sigaddset(&signals, signal);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    sources_[0] = {signalfd(-1, &signals, SFD_CLOEXEC), POLLIN};
    sources_[1] = {watch_stdin ? STDIN_FILENO : -1, POLLIN};
  }
  StopRequest(const StopRequest&) = delete;
  StopRequest& operator=(const StopRequest&) = delete;
  ~StopRequest() { close(sources_[0].fd); }

  bool Await(int timeout_ms) {
    if (poll(sources_, 2, timeout_ms) <= 0) return false;
    char ignored[4096];
    return sources_[0].revents != 0 || read(STDIN_FILENO, ignored, sizeof ignored) <= 0;
  }

 private:
  pollfd sources_[2];
};

LaunchOptions LaunchOptionsOf(const Flags& flags, const std::string& scratch,
                              const std::string& link_address) {
  std::vector<std::string> arguments = {"--gateway",  link_address,     "--device",
                                        flags.device, "--communicator", flags.communicator};
  if (flags.threads) arguments.insert(arguments.end(), {"--threads", absl::StrCat(*flags.threads)});
  if (flags.memory_limit) {
    arguments.insert(arguments.end(), {"--memory-limit", absl::StrCat(*flags.memory_limit)});
  }
  return {std::filesystem::read_symlink("/proc/self/exe").parent_path(), scratch, arguments};
}

std::string Announcement(const std::string& address, const v1::Pool& pool) {
  return absl::StrFormat("ready on %s with a %d×%d grid of %s ranks", address, pool.grid_rows(),
                         pool.grid_cols(),
                         pool.ranks().empty() || pool.ranks(0).device() == "cpu" ? "CPU" : "GPU");
}

absl::Status Serve(const Flags& flags) {
  StopRequest stop(flags.exit_with_stdin);
  const Supervisor::Log log = [&](std::string_view message) {
    if (!flags.quiet) Print(message);
  };
  ASSIGN_OR_RETURN(const std::string listen, CheckListenAddress(flags.listen, flags.insecure));
  if (!flags.state_dir.empty()) RETURN_IF_ERROR(LockStateFolder(flags.state_dir));
  ASSIGN_OR_RETURN(const auto scratch, ScratchFolder::Make());
  const std::string link_address = absl::StrCat("unix:", scratch->path(), "/link");

  Gateway gateway(flags.data_root);
  Supervisor supervisor({flags.ranks, flags.grid, flags.block_size, flags.data_root},
                        LaunchOptionsOf(flags, scratch->path(), link_address), gateway, log);
  ASSIGN_OR_RETURN(const auto link, ServeLink(link_address, supervisor));
  ASSIGN_OR_RETURN(const auto server, ServePublic(listen, gateway));
  supervisor.Start();
  const absl::Cleanup shut_down = [&] {
    server->SetServing(false);
    gateway.Stop();
    supervisor.Stop();
  };

  while (!supervisor.first_start()) {
    if (stop.Await(kStartPollMs)) return absl::OkStatus();
  }
  RETURN_IF_ERROR(*supervisor.first_start());
  server->SetServing(true);
  const std::string address = BoundAddress(listen, server->port());
  if (!flags.address_file.empty()) {
    RETURN_IF_ERROR(WriteFileAtomically(flags.address_file, address + "\n"));
  }
  log(Announcement(address, gateway.GetPool()));

  while (!stop.Await(kExpiryPollMs)) gateway.Expire();
  if (!flags.address_file.empty()) unlink(flags.address_file.c_str());
  return absl::OkStatus();
}

}  // namespace
}  // namespace tilewise::server

int main(int argc, char** argv) {
  using namespace tilewise::server;  // NOLINT(google-build-using-namespace)
  const std::variant<Flags, int> flags = ParseFlags(argc, argv);
  if (const int* exit_status = std::get_if<int>(&flags)) return *exit_status;
  ReuseTileBuffers();
  std::signal(SIGPIPE, SIG_IGN);
  absl::InitializeLog();
  // gRPC's own log repeats the errors that the gateway explains.
  absl::SetStderrThreshold(std::getenv("GRPC_VERBOSITY") ? absl::LogSeverity::kInfo
                                                         : absl::LogSeverity::kFatal);
  const absl::Status status = Serve(std::get<Flags>(flags));
  if (!status.ok()) Print(status.message());
  return status.ok() ? 0 : 1;
}
