// `tilewise serve`, `tilewise recover`, `tilewise rank` and `tilewise status`.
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

}  // namespace tilewise::cli
