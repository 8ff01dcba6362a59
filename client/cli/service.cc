// `tilewise serve`, `recover`, `rank`, `status` and `stop`.
#include <unistd.h>

#include <filesystem>

#include "client/cli/commands.h"
#include "client/cli/connection.h"
#include "client/cli/print.h"
#include "client/cpp/internal/local_pool.h"
#include "core/status_macros.h"

namespace tilewise::cli {
namespace {

absl::Status ShowStatus(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Session session, ConnectToServer(arguments));
  ASSIGN_OR_RETURN(const PoolInfo pool, session.GetPool());
  Printer(arguments).Pool(session.address(), pool);
  return absl::OkStatus();
}

absl::Status Stop(const Arguments& arguments) {
  RETURN_IF_ERROR(StopServer(arguments));
  Printer(arguments).Stopped(arguments.Text("--server"));
  return absl::OkStatus();
}

}  // namespace

Command ServeCommand() { return {"serve", "Start a gateway and its pool"}; }

Command RecoverCommand() {
  return {"recover", "Rebuild a state directory whose catalogue is damaged"};
}

Command RankCommand() { return {"rank", "Run one rank of a pool that a scheduler starts"}; }

absl::Status ExecProgram(const char* name, char** arguments) {
  std::string program = std::filesystem::path(internal::GatewayProgram()).replace_filename(name);
  std::vector<char*> argv = {program.data()};
  for (; *arguments != nullptr; ++arguments) argv.push_back(*arguments);
  argv.push_back(nullptr);
  execvp(argv[0], argv.data());
  return absl::ErrnoToStatus(errno, "cannot run " + program + ", which belongs beside tilewise");
}

Command StatusCommand() {
  return {"status", "Describe the server's pool", ServerOptions(), ShowStatus};
}

Command StopCommand() {
  return {"stop", "Stop the server, and wait until it has gone", ServerOptions(), Stop};
}

}  // namespace tilewise::cli
