// tilewise-gateway: starts a pool and serves it until it is told to stop.
#include <malloc.h>
#include <openssl/crypto.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <iostream>

#include "absl/cleanup/cleanup.h"
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/host/secrets.h"
#include "core/link/link_proof.h"
#include "core/status_macros.h"
#include "server/flags.h"
#include "server/gateway.h"
#include "server/host/host.h"
#include "server/host/link_address.h"
#include "server/host/state_folder.h"
#include "server/monitor/log.h"
#include "server/monitor/routes.h"
#include "server/pool/supervisor.h"
#include "server/rpc/servers.h"
#include "server/store/recover.h"

namespace tilewise::server {
namespace {

constexpr int kStartPollMs = 5;
constexpr int kExpiryPollMs = 250;
constexpr auto kDrainTime = std::chrono::seconds(10);

// By default glibc maps and unmaps every tile's buffer, which costs more than filling it. Few
// arenas keep the sum of their free buffers small.
void ReuseTileBuffers() {
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  mallopt(M_ARENA_MAX, 2);
}

// A stopping signal or, if asked for, the end of standard input. Make it before any thread, so that
// all threads block the signals. With `on_hangup`, SIGHUP calls that instead of ending the process.
class StopRequest {
 public:
  StopRequest(bool watch_stdin, std::function<void()> on_hangup)
      : on_hangup_(std::move(on_hangup)) {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int signal : {SIGINT, SIGTERM}) sigaddset(&signals, signal);
    if (on_hangup_) sigaddset(&signals, SIGHUP);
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
    if (sources_[0].revents == 0) return read(STDIN_FILENO, ignored, sizeof ignored) <= 0;
    signalfd_siginfo signal{};
    if (read(sources_[0].fd, &signal, sizeof signal) < 0 || signal.ssi_signo != SIGHUP) return true;
    on_hangup_();
    return false;
  }

 private:
  std::function<void()> on_hangup_;
  pollfd sources_[2];
};

// Times how long the service has run with no job, session or call. Health checks and metrics are
// not calls.
class IdleTimer {
 public:
  absl::Duration Update(const Measurements& state, const CallTotals& calls) {
    // A longer gap between updates is time for which the gateway was suspended.
    constexpr Clock::duration kLongestGap = std::chrono::milliseconds(2 * kExpiryPollMs);
    const Clock::time_point previous = std::exchange(updated_, Clock::now());
    idle_ += std::min(updated_ - previous, kLongestGap);
    if (state.pool.active_jobs() > 0 || state.sessions > 0 || calls.in_progress > 0 ||
        calls.admitted != calls_seen_) {
      idle_ = {};
    }
    calls_seen_ = calls.admitted;
    return absl::FromChrono(idle_);
  }

 private:
  Clock::time_point updated_ = Clock::now();
  Clock::duration idle_{};
  int64_t calls_seen_ = 0;
};

absl::StatusOr<LaunchOptions> LaunchOptionsOf(const Flags& flags) {
  LaunchOptions options{
      .program = flags.launcher,
      .arguments = flags.launcher_arguments,
      .one_host = flags.link_listen.empty(),
      .secret = NewSecret(),
      .start_timeout = std::chrono::seconds(flags.start_timeout),
      .program_folder = std::filesystem::read_symlink("/proc/self/exe").parent_path()};
  const auto pass = [&](std::string_view flag, const auto& value) {
    options.rank_arguments.push_back(absl::StrCat(flag, "=", value));
  };
  pass("--device", flags.device);
  pass("--communicator", flags.communicator);
  pass("--start-timeout", flags.start_timeout);
  if (flags.threads) pass("--threads", *flags.threads);
  if (flags.memory_limit) pass("--memory-limit", *flags.memory_limit);
  if (options.one_host) return options;
  pass("--link-secret-file", flags.link_secret_file);
  ASSIGN_OR_RETURN(options.secret, ReadLinkSecret(flags.link_secret_file));
  if (!flags.hostfile.empty()) {
    options.arguments.insert(options.arguments.end(), {"--hostfile", flags.hostfile});
  }
  return options;
}

std::string Announcement(const std::string& address, const v1::Pool& pool) {
  return absl::StrFormat("ready on %s with a %d×%d grid of %s ranks", address, pool.grid_rows(),
                         pool.grid_cols(),
                         pool.ranks().empty() || pool.ranks(0).device() == "cpu" ? "CPU" : "GPU");
}

absl::StatusOr<ServerTls> ReadTls(const Flags& flags) {
  ServerTls tls;
  if (flags.tls_cert.empty()) return tls;
  ASSIGN_OR_RETURN(tls.certificate, ReadSecretFile(flags.tls_cert, "the certificate"));
  RETURN_IF_ERROR(CheckCertificate(tls.certificate, flags.tls_cert));
  ASSIGN_OR_RETURN(tls.key, ReadSecretFile(flags.tls_key, "the key"));
  RETURN_IF_ERROR(CheckKey(tls.key, flags.tls_key, tls.certificate));
  if (flags.tls_client_ca.empty()) return tls;
  ASSIGN_OR_RETURN(tls.client_ca, ReadSecretFile(flags.tls_client_ca, "the clients' authorities"));
  RETURN_IF_ERROR(CheckCertificate(tls.client_ca, flags.tls_client_ca));
  return tls;
}

void ReloadTokens(const Flags& flags, Users& users) {
  if (const absl::StatusOr<int> count = users.Load(flags.token_file, flags.data_root); count.ok()) {
    Log({Level::kInfo, "tokens_loaded", absl::StrCat("read the tokens of ", *count, " users")});
  } else {
    Log({Level::kError, "tokens_refused",
         absl::StrCat("the tokens stay as they were: ", count.status().message())});
  }
}

// Null without --metrics-listen.
absl::StatusOr<std::unique_ptr<HttpServer>> ServeMonitor(const Flags& flags, const ServerTls& tls,
                                                         const ServiceAccess& service, Users& users,
                                                         Gateway& gateway) {
  if (flags.metrics_listen.empty()) return nullptr;
  ASSIGN_OR_RETURN(const std::string listen,
                   CheckTcpAddress("--metrics-listen", flags.metrics_listen));
  const auto answer = [service, &users, &gateway](const HttpRequest& request) {
    return AnswerMonitor(request, service, users, gateway);
  };
  ASSIGN_OR_RETURN(auto server, HttpServer::Start(listen, tls, answer));
  const std::string address = BoundAddress(listen, server->port());
  Log({Level::kInfo,
       "metrics",
       absl::StrCat("the live page is at ", service.tls ? "https" : "http", "://", address,
                    "/ and metrics at http://", address, "/metrics"),
       {{"address", address}}});
  return server;
}

// Empty with --scratch.
absl::StatusOr<std::string> ClaimStateFolder(const Flags& flags, const std::string& listen) {
  if (flags.scratch) return "";
  std::string folder = flags.state_dir;
  if (folder.empty()) {
    ASSIGN_OR_RETURN(folder, LockDefaultStateFolder(listen, flags.address_file));
  } else {
    RETURN_IF_ERROR(LockStateFolder(folder));
  }
  Log({Level::kInfo, "state", "keeping state in " + folder, {{"folder", folder}}});
  return folder;
}

absl::Status Serve(const Flags& flags) {
  const bool tokens = !flags.token_file.empty();
  const bool owner_only = !flags.insecure && !tokens && flags.tls_client_ca.empty();
  // Where only the service's own account is let in, the one nameless user is that account.
  Users users(flags.max_request_rate, owner_only ? std::vector<std::string>{""} : flags.operators);
  if (tokens) RETURN_IF_ERROR(users.Load(flags.token_file, flags.data_root).status());
  ASSIGN_OR_RETURN(const ServerTls tls, ReadTls(flags));
  StopRequest stop(flags.exit_with_stdin,
                   tokens ? [&] { ReloadTokens(flags, users); } : std::function<void()>());
  const bool may_be_public = flags.insecure || (tokens && !tls.certificate.empty());
  ASSIGN_OR_RETURN(const std::string listen, CheckListenAddress(flags.listen, may_be_public));
  ASSIGN_OR_RETURN(const std::string state_folder, ClaimStateFolder(flags, listen));
  ASSIGN_OR_RETURN(const LaunchOptions launch, LaunchOptionsOf(flags));
  // An abstract socket has no file that could be cleaned away.
  std::string link_address =
      absl::StrCat(kAbstractScheme, "tilewise-link.", NewSecret().substr(0, 32));
  if (!launch.one_host) {
    ASSIGN_OR_RETURN(link_address, CheckLinkAddress(flags.link_listen));
  }

  ASSIGN_OR_RETURN(const auto opened, Gateway::Open(flags.data_root, state_folder));
  Gateway& gateway = *opened;
  Supervisor supervisor(
      {flags.ranks, flags.grid, flags.block_size, flags.data_root, flags.host_memory_limit}, launch,
      gateway);
  ASSIGN_OR_RETURN(const auto link, ServeLink(link_address, launch.secret, supervisor));
  ASSIGN_OR_RETURN(const auto server, ServePublic(listen, tls, owner_only, users, gateway));
  const ServiceAccess access{.address = listen,
                             .owner_only = owner_only,
                             .tokens = tokens,
                             .tls = !tls.certificate.empty(),
                             .client_certificates = !tls.client_ca.empty()};
  ASSIGN_OR_RETURN(const auto monitor, ServeMonitor(flags, tls, access, users, gateway));
  link_address = DialledAddress(BoundAddress(link_address, link->port()));
  if (!flags.link_listen.empty()) {
    Log({Level::kInfo,
         "link",
         absl::StrCat("waiting for ranks at ", link_address),
         {{"address", link_address}}});
  }
  const bool holds_jobs = gateway.Measure().pool.active_jobs() > 0;
  supervisor.Start(link_address, /*persistent=*/holds_jobs);
  const absl::Cleanup shut_down = [&] {
    server->SetServing(false);
    gateway.Stop();
    supervisor.Stop();
  };

  while (!supervisor.first_start()) {
    if (stop.Await(kStartPollMs)) return absl::OkStatus();
    if (holds_jobs) gateway.Expire();
  }
  if (!holds_jobs) RETURN_IF_ERROR(*supervisor.first_start());
  server->SetServing(gateway.ready());
  const std::string address = BoundAddress(listen, server->port());
  if (!flags.address_file.empty()) {
    RETURN_IF_ERROR(WriteFileAtomically(flags.address_file, address + "\n"));
  }
  if (const absl::Status first = *supervisor.first_start(); !first.ok()) {
    Log({Level::kError,
         "waiting",
         absl::StrCat(first.message(), "; the service stays on ", address,
                      " and keeps trying, because it holds unfinished jobs"),
         {{"address", address}}});
  }

  IdleTimer idle;
  bool announced = false;
  do {
    gateway.Expire();
    const bool ready = gateway.ready();
    server->SetServing(ready);
    if (ready && !std::exchange(announced, true)) {
      Log({Level::kInfo,
           "ready",
           Announcement(address, gateway.Measure().pool),
           {{"address", address}}});
    }
    if (flags.idle_exit != absl::InfiniteDuration() &&
        idle.Update(gateway.Measure(), users.totals()) >= flags.idle_exit) {
      Log({Level::kInfo, "idle",
           absl::StrCat("stopping after ", absl::FormatDuration(flags.idle_exit), " idle")});
      break;
    }
  } while (!stop.Await(kExpiryPollMs));
  server->SetServing(false);
  gateway.Drain(kDrainTime);
  if (!flags.address_file.empty()) unlink(flags.address_file.c_str());
  return absl::OkStatus();
}

// `tilewise recover DIR`. Returns the exit status.
int Recover(int argc, char** argv) {
  const std::variant<std::string, int> parsed = ParseRecoverFlags(argc, argv);
  if (const int* exit_status = std::get_if<int>(&parsed)) return *exit_status;
  const auto& folder = std::get<std::string>(parsed);
  const absl::Status locked = LockStateFolder(folder);
  const absl::StatusOr<std::string> report = locked.ok() ? RecoverStateFolder(folder) : locked;
  if (!report.ok()) {
    std::cerr << "tilewise recover: " << report.status().message() << '\n';
    return 1;
  }
  std::cout << *report << (report->ends_with('\n') ? "" : "\n");
  return 0;
}

}  // namespace
}  // namespace tilewise::server

int main(int argc, char** argv) {
  using namespace tilewise::server;  // NOLINT(google-build-using-namespace)
  if (argc > 1 && std::string_view(argv[1]) == "recover") return Recover(argc - 1, argv + 1);
  const std::variant<Flags, int> flags = ParseFlags(argc, argv);
  if (const int* exit_status = std::get_if<int>(&flags)) return *exit_status;
  ReuseTileBuffers();
  // gRPC's threads are detached, and take OpenSSL's locks as they end, which may be during exit.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  absl::InitializeLog();
  // gRPC's own log repeats the errors that the gateway explains.
  absl::SetStderrThreshold(std::getenv("GRPC_VERBOSITY") ? absl::LogSeverity::kInfo
                                                         : absl::LogSeverity::kFatal);
  ConfigureLog(std::get<Flags>(flags).log_format == "json", std::get<Flags>(flags).quiet);
  const absl::Status status = Serve(std::get<Flags>(flags));
  FlushLog();
  if (!status.ok()) Log({Level::kError, "failed", std::string(status.message())});
  return status.ok() ? 0 : 1;
}
