// The `tilewise` program: its list of commands and its exit codes.
#include "client/cli/commands.h"
#include "client/cli/computation.h"
#include "client/cli/interrupt.h"
#include "client/cli/jobs.h"
#include "client/cli/pipes.h"
#include "client/cli/terminal.h"

namespace tilewise::cli {
namespace {

Command Program() {
  Command program = {"tilewise", "Dense linear algebra on a pool of CPUs or GPUs"};
  Command plan = {"plan", "Say how a computing command would run, without running it"};
  for (const Computation& computation : Computations()) {
    program.subcommands.push_back(ComputeCommand(computation));
    plan.subcommands.push_back(PlanCommand(computation));
  }
  for (const Command& command : JobCommands()) program.subcommands.push_back(command);
  plan.subcommands.push_back(PlanJobCommand());
  program.subcommands.push_back(CyclicCommand(/*plan_only=*/false));
  plan.subcommands.push_back(CyclicCommand(/*plan_only=*/true));
  program.subcommands.push_back(LbfgsCommand());
  program.subcommands.insert(
      program.subcommands.end(),
      {plan, ServeCommand(), RecoverCommand(), RankCommand(), StatusCommand(), StopCommand(),
       DoctorCommand(), TraceCommand(), PutCommand(), GetCommand(), ListCommand(), HeadCommand(),
       CopyCommand(), MoveCommand(), RemoveCommand(), ConvertCommand()});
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

absl::Status RunCommand(int argc, char** argv) {
  if (argc > 1 && argv[1] == ServeCommand().name) return ExecProgram("tilewise-gateway", argv + 2);
  if (argc > 1 && argv[1] == RecoverCommand().name)
    return ExecProgram("tilewise-gateway", argv + 1);
  if (argc > 1 && argv[1] == RankCommand().name) {
    // Or OpenBLAS starts a thread for every core as it loads, before the rank knows its share.
    setenv("OPENBLAS_NUM_THREADS", "1", /*overwrite=*/1);
    return ExecProgram("tilewise-rank", argv + 2);
  }
  WatchForInterrupts();
  SurviveClosedPipes();
  return ParseAndRun(Program(), argc, argv);
}

int Main(int argc, char** argv) {
  const absl::Status status = RunCommand(argc, argv);
  HideProgress();
  EndIfInterrupted();
  EndIfPipeClosed(status);
  if (!status.ok()) PrintMessage("error", status.message());
  return ExitCode(status);
}

}  // namespace
}  // namespace tilewise::cli

int main(int argc, char** argv) { return tilewise::cli::Main(argc, argv); }
