// The `tilewise` program: its list of commands and its exit codes.
#include "client/cli/commands.h"
#include "client/cli/interrupt.h"
#include "client/cli/terminal.h"

namespace tilewise::cli {
namespace {

Command Program() {
  Command program = {"tilewise", "Dense linear algebra on a pool of CPUs or GPUs"};
  program.subcommands = {ConvertCommand()};
  return program;
}

int ExitCode(const absl::Status& status) {
  constexpr int kFailed = 1;
  constexpr int kWrongInput = 2;
  constexpr int kTooLarge = 3;
  constexpr int kTryAgain = 75;  // EX_TEMPFAIL
  if (status.ok()) return 0;
  if (absl::IsInvalidArgument(status) || absl::IsNotFound(status) || absl::IsOutOfRange(status) ||
      absl::IsFailedPrecondition(status) || absl::IsAlreadyExists(status) ||
      absl::IsPermissionDenied(status) || absl::IsUnauthenticated(status)) {
    return kWrongInput;
  }
  if (absl::IsResourceExhausted(status)) return kTooLarge;
  if (absl::IsUnavailable(status) || absl::IsAborted(status) || absl::IsDeadlineExceeded(status) ||
      absl::IsDataLoss(status)) {
    return kTryAgain;
  }
  return kFailed;
}

int Main(int argc, char** argv) {
  WatchForInterrupts();
  const absl::Status status = ParseAndRun(Program(), argc, argv);
  HideProgress();
  EndIfInterrupted();
  if (!status.ok()) PrintMessage("error", status.message());
  return ExitCode(status);
}

}  // namespace
}  // namespace tilewise::cli

int main(int argc, char** argv) { return tilewise::cli::Main(argc, argv); }
