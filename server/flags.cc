#include "server/flags.h"

#include <CLI/CLI.hpp>
#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/link/link.h"

namespace tilewise::server {
namespace {

constexpr int kMaxRanks = 4096;
constexpr int kUsageError = 2;

Grid ParseGrid(const std::string& text) {
  const std::pair<std::string_view, std::string_view> sides =
      absl::StrSplit(text, absl::MaxSplits('x', 1));
  Grid grid;
  if (!absl::SimpleAtoi(sides.first, &grid.rows) || !absl::SimpleAtoi(sides.second, &grid.cols) ||
      grid.rows < 1 || grid.cols < 1 || grid.rows > kMaxRanks / grid.cols) {
    throw CLI::ValidationError(
        "--grid",
        absl::StrCat(text, " is not a grid such as 2x3, of at most ", kMaxRanks, " ranks"));
  }
  return grid;
}

// An empty name, as from an unset variable, is refused, or it would turn a protection off.
CLI::Option* AddFile(CLI::App& app, const char* name, std::string& path, const char* help) {
  return app.add_option(name, path, help)
      ->check(CLI::Validator(CLI::ExistingFile).description(""))
      ->type_name("FILE");
}

void AddLaunchFlags(CLI::App& app, Flags& flags) {
  app.add_option("--launcher", flags.launcher,
                 "What starts the ranks: mpirun with --link-listen or --launcher-arg, or else "
                 "local; none waits for them")
      ->check(CLI::IsMember({"local", "mpirun", "srun", "none"}));
  app.add_option("--launcher-arg", flags.launcher_arguments, "One more argument for the launcher")
      ->allow_extra_args(false)
      ->type_name("ARG");
  CLI::Option* const link = app.add_option("--link-listen", flags.link_listen,
                                           "The HOST:PORT that ranks on other hosts dial")
                                ->type_name("ADDR");
  link->needs(AddFile(app, "--link-secret-file", flags.link_secret_file,
                      "The secret that the gateway and its ranks share")
                  ->needs(link));
  AddFile(app, "--hostfile", flags.hostfile, "The hosts on which mpirun starts the ranks")
      ->needs(link);
  app.add_option("--start-timeout", flags.start_timeout, "How long the ranks may take to be ready")
      ->check(CLI::Range(1, 1'000'000).description(""))
      ->type_name("SECONDS")
      ->capture_default_str();
}

void CheckLaunchFlags(const CLI::App& app, Flags& flags) {
  const bool local = flags.link_listen.empty() && flags.launcher_arguments.empty();
  if (flags.launcher.empty()) flags.launcher = local ? "local" : "mpirun";
  const std::string launcher = "--launcher " + flags.launcher;
  if (flags.launcher == "local" && !local) {
    throw CLI::ValidationError(launcher, "it takes neither --link-listen nor --launcher-arg");
  }
  if ((flags.launcher == "srun" || flags.launcher == "none") && flags.link_listen.empty()) {
    throw CLI::ValidationError(launcher, "it needs --link-listen and --link-secret-file");
  }
  if (flags.launcher != "mpirun" && !flags.hostfile.empty()) {
    throw CLI::ValidationError(launcher, "--hostfile is for mpirun");
  }
  for (const std::string name :
       {"--device", "--communicator", "--threads", "--memory-limit", "--launcher-arg"}) {
    if (flags.launcher == "none" && app.count(name) > 0) {
      throw CLI::ValidationError(launcher, name + " belongs in the command that starts the ranks");
    }
  }
  if (!flags.link_secret_file.empty()) {
    flags.link_secret_file = std::filesystem::absolute(flags.link_secret_file);
  }
}

void AddSecurityFlags(CLI::App& app, Flags& flags) {
  CLI::Option* const cert =
      AddFile(app, "--tls-cert", flags.tls_cert, "Serve TLS with this PEM chain");
  cert->needs(
      AddFile(app, "--tls-key", flags.tls_key, "The certificate's private key")->needs(cert));
  AddFile(app, "--tls-client-ca", flags.tls_client_ca,
          "Require client certificates from these authorities")
      ->needs(cert);
  CLI::Option* const tokens = AddFile(app, "--token-file", flags.token_file,
                                      "Require tokens; each line is USER TOKEN [QUOTA]");
  app.add_option("--operator", flags.operators, "A user of the token file who may stop the service")
      ->allow_extra_args(false)
      ->type_name("USER")
      ->needs(tokens);
  app.add_flag("--insecure", flags.insecure,
               "Without tokens, let in all who can connect; allow any address without TLS");
  app.add_option("--max-request-rate", flags.max_request_rate, "Calls a second for each user")
      ->check(CLI::Range(1, 1'000'000'000).description(""))
      ->capture_default_str();
}

}  // namespace

std::variant<Flags, int> ParseFlags(int argc, char** argv) {
  Flags flags;
  std::string grid;
  std::string idle_exit;
  CLI::App app("Starts a pool of ranks and serves it over gRPC.", "tilewise serve");
  app.set_version_flag("--version", std::string(kVersion));
  app.add_option("--ranks", flags.ranks, "Processes in the pool; one per GPU on a GPU pool")
      ->check(CLI::Range(1, kMaxRanks))
      ->capture_default_str();
  app.add_option("--listen", flags.listen, "HOST:PORT or unix:PATH; port 0 picks a free port")
      ->type_name("ADDR")
      ->capture_default_str();
  AddSecurityFlags(app, flags);
  AddLaunchFlags(app, flags);
  app.add_option("--state-dir", flags.state_dir,
                 "Keep matrices, jobs and sessions here; by default under ~/.local/state/tilewise")
      ->check([](const std::string& name) { return name.empty() ? "the name is empty" : ""; })
      ->type_name("DIR");
  app.add_flag("--scratch", flags.scratch, "Keep nothing through a fault or a restart")
      ->excludes("--state-dir");
  app.add_option("--device", flags.device, "Where the ranks compute")
      ->check(CLI::IsMember({"auto", "cpu", "cuda", "hip", "sycl"}))
      ->capture_default_str();
  app.add_option("--grid", grid, "The process grid; near-square by default")->type_name("PxQ");
  app.add_option("--block-size", flags.block_size, "The edge of a distribution block, in elements")
      ->check(CLI::Range(1, 1 << 20));
  app.add_option("--communicator", flags.communicator, "How the ranks exchange data")
      ->check(CLI::IsMember({"auto", "mpi", "nccl", "rccl"}))
      ->capture_default_str();
  app.add_option("--threads", flags.threads, "BLAS threads per rank")->check(CLI::Range(1, 4096));
  app.add_option("--memory-limit", flags.memory_limit, "Memory per rank, such as 512MiB or 8GB")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->check(CLI::Range(int64_t{1}, int64_t{1} << 56).description(""))
      ->type_name("SIZE");
  app.add_option("--host-memory-limit", flags.host_memory_limit,
                 "Host memory per rank, into which a GPU's matrices overflow")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->check(CLI::Range(int64_t{0}, int64_t{1} << 56).description(""))
      ->type_name("SIZE");
  app.add_option("--data-root", flags.data_root, "Let ranks read and write .npy files under DIR")
      ->check(CLI::Validator(CLI::ExistingDirectory).description(""))
      ->type_name("DIR");
  app.add_option("--address-file", flags.address_file, "Write the address here once ready")
      ->type_name("FILE");
  app.add_option("--idle-exit", idle_exit, "Stop after this long with no job, session or call")
      ->type_name("TIME");
  app.add_option("--metrics-listen", flags.metrics_listen,
                 "Serve a live page, /metrics, /livez and /readyz at HOST:PORT")
      ->type_name("ADDR");
  app.add_option("--log-format", flags.log_format, "How the log is written")
      ->check(CLI::IsMember({"text", "json"}))
      ->capture_default_str();
  app.add_flag("--exit-with-stdin", flags.exit_with_stdin)->group("");
  app.add_flag("--quiet", flags.quiet, "Print errors only");
  try {
    app.parse(argc, argv);
    CheckLaunchFlags(app, flags);
    if (app.count("--idle-exit") > 0 && (!absl::ParseDuration(idle_exit, &flags.idle_exit) ||
                                         flags.idle_exit <= absl::ZeroDuration())) {
      throw CLI::ValidationError("--idle-exit", idle_exit + " is not a time such as 90s or 10m");
    }
    if (app.count("--grid") > 0) {
      flags.grid = ParseGrid(grid);
      if (app.count("--ranks") == 0) flags.ranks = flags.grid->ranks();
      if (flags.grid->ranks() != flags.ranks) {
        throw CLI::ValidationError("--grid", absl::StrCat(grid, " has ", flags.grid->ranks(),
                                                          " ranks but --ranks is ", flags.ranks));
      }
    }
    if (!flags.data_root.empty()) {
      std::error_code error;
      flags.data_root = std::filesystem::canonical(flags.data_root, error);
      if (error) throw CLI::ValidationError("--data-root", error.message());
    }
  } catch (const CLI::Error& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  return flags;
}

std::variant<std::string, int> ParseRecoverFlags(int argc, char** argv) {
  std::string folder;
  CLI::App app("Recovers what the files of a damaged state directory still hold.",
               "tilewise recover");
  app.add_option("DIR", folder, "The state directory, on which no service may be running")
      ->required()
      ->check(CLI::Validator(CLI::ExistingDirectory).description(""))
      ->type_name("");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Error& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  return folder;
}

}  // namespace tilewise::server
