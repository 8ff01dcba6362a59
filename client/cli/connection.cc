#include "client/cli/connection.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "client/cli/interrupt.h"
#include "client/cli/terminal.h"
#include "core/status_macros.h"

namespace tilewise::cli {
namespace {

std::string_view Label(Progress::Phase phase) {
  switch (phase) {
    case Progress::Phase::kUpload:
      return "uploading";
    case Progress::Phase::kCompute:
      return "computing";
    case Progress::Phase::kDownload:
      return "downloading";
  }
  __builtin_unreachable();
}

SessionOptions InteractiveSession() {
  CleanUpOnInterrupt();
  SessionOptions options = {.stop = InterruptToken()};
  if (CanShowProgress()) {
    options.progress = [](Progress now) { ShowProgress(Label(now.phase), now.fraction); };
  }
  return options;
}

}  // namespace

Options ServerOptions() {
  return {
      {.names = "--server",
       .help = "The server: HOST:PORT or unix:PATH",
       .value_name = "ADDR",
       .variable = "TILEWISE_SERVER"},
      {.names = "--json", .help = "Print the result as JSON", .kind = Option::Kind::kFlag},
  };
}

Options PoolOptions() {
  return {
      {"--ranks", "The ranks of the private pool that starts when no server is named", "N"},
      {.names = "--device", .help = "That pool's device", .choices = {"auto", "cpu", "cuda"}},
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
  return Connect(arguments.Text("--server"), InteractiveSession());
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
  return StartLocal(pool, InteractiveSession());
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

Option TimeToLiveOption() {
  return {"--ttl", "How long a named matrix stays, such as 90s or 2h; for ever by default", "TIME"};
}

absl::StatusOr<std::optional<absl::Duration>> ParseTimeToLive(const Arguments& arguments) {
  if (!arguments.Has("--ttl")) return std::nullopt;
  absl::Duration ttl;
  if (absl::ParseDuration(arguments.Text("--ttl"), &ttl) && ttl > absl::ZeroDuration()) return ttl;
  return absl::InvalidArgumentError(absl::StrCat("--ttl is '", arguments.Text("--ttl"),
                                                 "' but must be a time such as 90s, 30m or 2h"));
}

}  // namespace tilewise::cli
