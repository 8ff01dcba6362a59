#include "client/cli/connection.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "client/cli/interrupt.h"
#include "client/cli/pipes.h"
#include "client/cli/terminal.h"
#include "client/cpp/files.h"
#include "core/status_macros.h"

namespace tilewise::cli {
namespace {

// In the order of Progress::Phase.
constexpr std::string_view kPhases[] = {"uploading", "computing", "downloading"};

absl::StatusOr<SessionOptions> InteractiveSession(const Arguments& arguments) {
  CleanUpOnInterrupt();
  SessionOptions options = {.stop = InterruptToken(),
                            .credentials = {.token_file = arguments.Text("--token-file"),
                                            .tls_ca = arguments.Text("--tls-ca"),
                                            .tls_cert = arguments.Text("--tls-cert"),
                                            .tls_key = arguments.Text("--tls-key"),
                                            .insecure = arguments.Has("--insecure")}};
  ASSIGN_OR_RETURN(options.job_timeout, arguments.Time("--job-timeout"));
  if (arguments.Has("--precision")) {
    ASSIGN_OR_RETURN(options.precision, ParsePrecision(arguments.Text("--precision")));
  }
  if (CanShowProgress()) {
    options.progress = [](const Progress& now) {
      ShowProgress(kPhases[static_cast<int>(now.phase)], now.fraction, now.stage);
    };
  }
  return options;
}

}  // namespace

Options ServerOptions() {
  return {
      {.names = "--server",
       .help = "The server: HOST:PORT, tls://HOST:PORT or unix:PATH",
       .value_name = "ADDR",
       .variable = "TILEWISE_SERVER"},
      {"--token-file", "A file that holds your token; or set TILEWISE_TOKEN", "FILE"},
      {"--tls-ca", "Use TLS and trust these authorities; or set TILEWISE_TLS_CA", "FILE"},
      {"--tls-cert", "Your client certificate; or set TILEWISE_TLS_CERT", "FILE"},
      {"--tls-key", "Its private key; or set TILEWISE_TLS_KEY", "FILE"},
      FlagOption("--insecure", "Let the token travel in clear to another host"),
      FlagOption("--json", "Print the result as JSON"),
  };
}

Options PoolOptions() {
  return {
      {"--ranks", "The ranks of the private pool that starts when no server is named", "N"},
      {.names = "--device",
       .help = "That pool's device",
       .choices = {"auto", "cpu", "cuda", "hip", "sycl"}},
  };
}

absl::Status RequireServer(const Arguments& arguments, std::string_view what) {
  if (arguments.Has("--server")) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      what,
      " needs a server; start one with `tilewise serve`, then give --server ADDR or set "
      "TILEWISE_SERVER"));
}

absl::StatusOr<Session> ConnectToServer(const Arguments& arguments) {
  RETURN_IF_ERROR(RequireServer(arguments, "this command"));
  ASSIGN_OR_RETURN(const SessionOptions options, InteractiveSession(arguments));
  return Connect(arguments.Text("--server"), options);
}

absl::Status StopServer(const Arguments& arguments) {
  if (!arguments.Has("--server")) {
    return absl::InvalidArgumentError(
        "say which server to stop: give --server ADDR or set TILEWISE_SERVER");
  }
  ASSIGN_OR_RETURN(const SessionOptions options, InteractiveSession(arguments));
  return StopService(arguments.Text("--server"), options);
}

absl::StatusOr<Session> ConnectOrStartPool(const Arguments& arguments) {
  if (arguments.Has("--server")) {
    if (arguments.Has("--ranks") || arguments.Has("--device")) {
      PrintMessage("note", "--ranks and --device do not affect " + arguments.Text("--server"));
    }
    return ConnectToServer(arguments);
  }
  LocalPoolOptions pool = {.device = arguments.Text("--device")};
  if (arguments.Has("--ranks")) {
    ASSIGN_OR_RETURN(pool.ranks, arguments.Integer("--ranks", 1, 1, 4096));
  }
  return StartPool(arguments, pool);
}

absl::StatusOr<Session> StartPool(const Arguments& arguments, const LocalPoolOptions& pool) {
  ASSIGN_OR_RETURN(const SessionOptions options, InteractiveSession(arguments));
  ASSIGN_OR_RETURN(Session session, StartLocal(pool, options));
  ASSIGN_OR_RETURN(const PoolInfo started, session.GetPool());
  for (const std::string& warning : started.warnings) PrintMessage("warning", warning);
  return session;
}

absl::StatusOr<std::string> ResidentName(std::string_view text) {
  constexpr size_t kMaxBytes = 256;
  if (IsResident(text)) text.remove_prefix(1);
  if (text.empty() || text.size() > kMaxBytes || std::ranges::any_of(text, absl::ascii_iscntrl)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "'", text, "' cannot name a matrix; give 1 to 256 bytes with no control character"));
  }
  return std::string(text);
}

std::string PlaceOf(const std::string& destination) {
  if (IsResident(destination)) return destination;
  if (IsStandardOutput(destination)) return "-";
  std::error_code ignored;
  return std::filesystem::absolute(destination, ignored).lexically_normal();
}

absl::Status CheckDestination(const Arguments& arguments, const std::string& destination) {
  if (!IsResident(destination)) {
    ReserveStandardOutput(destination);
    return CheckOutputPath(destination);
  }
  RETURN_IF_ERROR(ResidentName(destination).status());
  return RequireServer(arguments, destination);
}

absl::Status Store(const Matrix& matrix, const std::string& destination,
                   std::optional<absl::Duration> ttl) {
  if (!IsResident(destination)) return Save(matrix, destination);
  return matrix.Persist(destination.substr(1), ttl).status();
}

absl::StatusOr<Matrix> NamedMatrices::Find(const std::string& text) {
  if (!found_.contains(text)) {
    ASSIGN_OR_RETURN(const std::string name, ResidentName(text));
    ASSIGN_OR_RETURN(Matrix matrix, session_.GetMatrix(name));
    found_.emplace(text, std::move(matrix));
  }
  return found_.at(text);
}

Option JobTimeoutOption() {
  return {"--job-timeout", "Fail the job if it has not ended after this long, such as 10m", "TIME"};
}

Option PrecisionOption() {
  return {"--precision", "The arithmetic of large products; auto by default",
          "auto|native|emulated|tf32|BITS"};
}

absl::StatusOr<std::optional<Precision>> ParsePrecision(std::string_view text) {
  if (absl::EqualsIgnoreCase(text, "auto")) return std::nullopt;
  for (const Precision named : {Precision(), Precision::Emulated(), Precision::Tf32()}) {
    if (absl::EqualsIgnoreCase(text, named.name())) return named;
  }
  if (int bits = 0; absl::SimpleAtoi(text, &bits) && bits > 0 && bits <= Precision::kMaxBits) {
    return Precision::Emulated(bits);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("the precision is '", text,
                   "' but must be auto, native, emulated, tf32 or a number of bits from 1 to ",
                   Precision::kMaxBits));
}

Option TimeToLiveOption() {
  return {"--ttl", "How long a named matrix stays, such as 90s or 2h; for ever by default", "TIME"};
}

}  // namespace tilewise::cli
